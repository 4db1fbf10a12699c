"""What the benchmarks share: the data folder and the command line."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

CORES = len(os.sched_getaffinity(0))


def real_data(name):
    """A data set under AEROTUNE_DATA, or None."""
    folder = Path(os.environ.get("AEROTUNE_DATA", "no-data")).resolve() / name
    if not folder.is_dir():
        print(f"Skipped: AEROTUNE_DATA holds no '{name}'.")
        return None
    return folder


@contextmanager
def workspace():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def start(folder, *arguments, **options):
    environment = {**os.environ, "AEROTUNE_HOME": str(folder / "home")}
    environment.pop("MLFLOW_TRACKING_URI", None)
    command = [sys.executable, "-m", "aerotune", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, **options)


def aerotune(folder, *arguments):
    """The command's JSON result, with its wall time under `seconds`."""
    began = time.perf_counter()
    process = start(folder, *arguments, "--json", stderr=subprocess.PIPE)
    output, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(errors)
    return json.loads(output) | {"seconds": time.perf_counter() - began}


def peak_memory(process):
    """Wait for a command, and return the most memory that all its processes held together.

    Shared pages count once (PSS), so Ray's object store is neither left out nor multiplied.
    """
    root, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (root, *root.children(recursive=True))))
        time.sleep(0.5)
    if process.returncode:
        raise RuntimeError(f"{process.args} failed")
    return peak


def sweep_file(folder, name, **sections):
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(json.loads(json.dumps({"name": name, **sections}, default=str))))
    return path


def sweep(folder, name, **sections):
    return aerotune(folder, "run", sweep_file(folder, name, **sections))
