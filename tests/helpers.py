import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from aerotune.platform.home import Home
from aerotune.platform.record import Record, winner

ROOT = Path(__file__).parent.parent
AEROTUNE = [sys.executable, "-m", "aerotune"]


def real_data(name):
    folder = Path(os.environ.get("AEROTUNE_DATA", "no-data")).resolve() / name
    if not folder.is_dir():
        pytest.skip(f"AEROTUNE_DATA holds no '{name}'")
    return folder


def sweep_file(folder, name="sweep", method="rwi-lstm", preset="smoke", **sections):
    sections = json.loads(json.dumps({"name": name, "method": method, "preset": preset, **sections}, default=str))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(sections, sort_keys=False))
    return folder / f"{name}.yaml"


def example(name, folder, **data):
    """A shipped example's sweep file, pointed at other data."""
    sections = yaml.safe_load((ROOT / "examples" / f"{name}.yaml").read_text())
    return sweep_file(folder, name, **{"preset": "default"} | sections | {"data": sections["data"] | data})


def own_method(folder, name):
    """Puts the tests' methods beside a sweep file, and returns the name of one."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "own_methods.py").write_text((ROOT / "tests/methods.py").read_text())
    return f"own_methods:{name}"


def sequences(path, rows=300, signal=1.0, classes=3, seed=0, **more):
    """Simulated sequences whose classes lie `signal` apart. Returns the `data` section."""
    label = np.arange(rows) % classes
    means = np.random.default_rng(99).normal(size=(classes, 4, 5))
    x = np.random.default_rng(seed).normal(size=(rows, 4, 5)) + signal * means[label]
    np.savez(path, **{"x": x.astype(np.float32), "label": label} | more)
    return {"path": path, "kind": "sequences"}


def cli(*arguments, code=0, prefix=(), **options):
    ran = subprocess.run(
        [*prefix, *AEROTUNE, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert ran.returncode == code, ran.stderr
    assert "Traceback" not in ran.stderr
    return ran


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def launch(*arguments, prefix=(), **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([*prefix, *AEROTUNE, *map(str, arguments)], **pipes | options)


def record(name, home=None):
    return Record.of(name, Home(home) if home else Home.current())


def trials_of(name, home=None):
    if not (Home(home) if home else Home.current()).record(name).exists():
        return []
    with record(name, home) as opened:
        return opened.trials()


def steps_done(name):
    return sum(len(trial.values) for trial in trials_of(name))


def outcome(name, home=None):
    """Every trial's settings, scores and fate, and the winner's weights as bytes."""
    with record(name, home) as opened:
        trials = opened.trials()
        best = winner(trials)
        return [(t.params, t.values, t.status) for t in trials], opened.state(best.number, best.best_step)


def mlflow_runs(name, uri=None):
    """The client, the parent run and the child runs."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{Home.current().database}")
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    return client, parent, [run for run in runs if run is not parent]


def assert_mirrored(name, uri=None, metric="validation_balanced_accuracy"):
    """MLflow has each step of each trial exactly once, and no open run."""
    (client, parent, children), trials = mlflow_runs(name, uri), trials_of(name)
    assert parent.info.status == "FINISHED"
    assert sorted(int(run.data.tags["aerotune.trial"]) for run in children) == list(range(len(trials)))
    for run in children:
        trial = trials[int(run.data.tags["aerotune.trial"])]
        assert run.info.status == ("FAILED" if trial.status == "failed" else "FINISHED")
        steps = sorted(point.step for point in client.get_metric_history(run.info.run_id, metric))
        assert steps == list(range(1, len(trial.values) + 1))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def titled(processes, title):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(title):
                found.append(process)
    return found


def end_tree(process):
    with suppress(psutil.Error):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.Error):
                each.kill()
        process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def namespace(*kinds):
    """The prefix that runs a command in new namespaces, or a skip where this machine allows none."""
    prefix = ["unshare", *(["--map-root-user"] if os.geteuid() else []), *kinds]
    with suppress(OSError):
        if subprocess.run([*prefix, "ip", "-V"], capture_output=True).returncode == 0:
            return prefix
    pytest.skip("needs unshare and iproute2")
