"""The share of a `default` sweep that each kind of preparation takes, with nothing cached.

py-spy counts the seconds in a profiled run. They are set against the cores' time in a run without it.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from aerotune.data.fleet_simulator import data_section, simulate_fleet
from benchmarks.common import CORES, aerotune, real_data, sweep_file, workspace
from benchmarks.tables import print_table

RATE = 50
STEPS = {
    "denoising": ["signals/denoising.py"],
    "outliers": ["signals/outliers.py"],
    "sampling": ["signals/hybrid_sampling.py", "signals/oversampling.py"],
    "compression": ["signals/compression.py"],
    "flight features": ["signals/flight_features.py"],
}


def shares(folder, name, **sections):
    file, samples = sweep_file(folder, name, **sections), folder / "samples.txt"
    spy = [Path(sysconfig.get_path("scripts"), "py-spy"), "record", "--subprocesses", "--nonblocking", "-f", "raw"]
    command = [*spy, "-r", str(RATE), "-o", samples, "--", sys.executable, "-m", "aerotune", "run", file]
    subprocess.run(command, env=os.environ | {"AEROTUNE_HOME": str(folder / "profiled")}, capture_output=True)
    seconds = aerotune(folder, "run", file)["seconds"]
    for home in ("profiled", "home"):
        shutil.rmtree(folder / home)
    # Imports and compilation are start-up, whichever step comes to pay for them.
    stacks = [line for line in samples.read_text().splitlines() if "importlib" not in line and "numba/" not in line]
    counts = (
        sum(int(line.split()[-1]) for line in stacks if any(file in line for file in files)) for files in STEPS.values()
    )
    return [name, f"{seconds:.0f}", *(f"{count / RATE / CORES / seconds:.1%}" if count else "" for count in counts)]


if __name__ == "__main__":
    with workspace() as scratch:
        manifest = simulate_fleet(scratch / "fleet", aircraft=25, flights=50)
        rows = [shares(scratch, "fleet", method="rdae", data=data_section(manifest, "dp"))]
        if cwru := real_data("cwru"):
            data = {"path": cwru / "manifest.csv", "group": "load"}
            rows.append(shares(scratch, "cwru", method="rwi-lstm", data=data))
        if forda := real_data("forda"):
            rows.append(shares(scratch, "forda", method="bilstm", data={"path": forda / "forda.npz"}))
        print_table(["32 trials on", "seconds", *STEPS], rows)
