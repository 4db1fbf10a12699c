"""Seconds per trial through `aerotune run`, beside Ray Tune alone. Usage: python -m benchmarks.speed [WORK ...]

aerotune's pace is the extra wall time of a longer command, so it includes the search and all logging.
"""

import itertools
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from aerotune.platform.record import Record
from benchmarks.common import CORES, sweep, workspace
from benchmarks.tables import print_table

LEARNING_RATES = (1e-3, 3e-2)
RWI = {"hidden": 10, "batch_size": 64, "rounds": 4, "folds": 3, "epochs": 5}
ENSEMBLE = {"hidden": 32, "batch_size": 64, "members": 5, "epochs": 5}
RDAE = {"hidden": 60, "batch_size": 64, "rounds": 12, "epochs": 10}
MIXED = {"hidden": [10, 16, 32], "batch_size": [32, 64]}
# Each work's method, settings, choices, training data [rows, steps, features], and trials for the peers and for us.
WORKS = {
    "yardstick": ("rwi-lstm", RWI, {}, [(4800, 8, 15)], 8, 160),
    "paper-size": ("rwi-lstm", RWI | {"rounds": 40}, {}, [(16_251, 8, 15)], 2, 8),
    "mixed": ("rwi-lstm", RWI, MIXED, [(4800, steps, 15) for steps in (1, 2, 4, 8)], 3, 48),
    "rdae": ("rdae", RDAE, {}, [(1484, 16)], 8, 320),
    # A short sweep has fewer trials in flight, so fewer steps share each round trip.
    "rdae-short": ("rdae", RDAE, {}, [(1484, 16)], 8, 64),
    "bilstm": ("bilstm", ENSEMBLE, {}, [(2560, 50, 16)], 5, 48),
    "tiny": ("rwi-lstm", RWI | {"hidden": 2, "batch_size": 4, "rounds": 1, "epochs": 1}, {}, [(96, 2, 1)], 24, 160),
    "128-units": ("bilstm", ENSEMBLE | {"hidden": 128, "members": 2, "epochs": 2}, {}, [(1280, 96, 128)], 2, 4),
}


def write_data(folder, method, shape):
    """Simulated classes that overlap, so that the learning rate matters. Returns the sweep file's `data`."""
    random, (rows, *rest) = np.random.default_rng(0), shape
    split = np.repeat(["train", "validation", "test"], [rows, rows // 4, rows // 4])
    label = np.arange(len(split)) // 3 % 3 if method == "rwi-lstm" else (np.arange(len(split)) % 5 == 0).astype(int)
    if method == "rdae":
        age = np.arange(len(split)) % 53
        x = age[:, None] / 53 * random.normal(size=rest) + random.normal(0, 0.2, (len(split), *rest))
        x = (x - x[:rows].min(axis=0)) / np.ptp(x[:rows], axis=0)
        pd.DataFrame(x).assign(unit=np.arange(len(x)) // 53, cycle=age, split=split).to_csv(
            folder / "data.csv", index=False
        )
    else:
        x = random.normal(size=(len(split), *rest)) + random.normal(size=(3, *rest))[label] * 2 / np.sqrt(np.prod(rest))
    np.savez(folder / "data.npz", x=x.astype(np.float32), label=label, split=split)
    if method == "rdae":
        return {"kind": "cycles", "path": folder / "data.csv", "group": "unit", "order": "cycle"}
    return {"kind": "sequences", "path": folder / "data.npz"}


def _points(choices, trials):
    """The same mix of sizes for everyone, so that the work is equal."""
    mixes = itertools.cycle(dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))
    rates = np.random.default_rng(0).permutation(np.geomspace(*LEARNING_RATES, trials + 2)[1:-1]).tolist()
    return [mix | {"learning_rate": rate} for mix, rate in zip(mixes, rates, strict=False)] if choices else []


def _peer(folder, peer, method, params, choices, trials):
    start = _points(choices, trials)
    work = {"peer": peer, "method": method, "params": params, "choices": choices, "trials": trials, "start": start}
    work |= {
        "learning_rates": LEARNING_RATES,
        "cores": CORES,
        "arrays": str(folder / "data.npz"),
        "folder": str(folder),
    }
    (folder / "work.json").write_text(json.dumps(work | {"store": f"sqlite:///{folder}/{peer}.db"}))
    ran = subprocess.run(
        [sys.executable, "-m", "benchmarks.peers", folder / "work.json"], capture_output=True, text=True
    )
    if ran.returncode:
        raise RuntimeError(ran.stderr)
    return json.loads(ran.stdout.splitlines()[-1])


def _ours(folder, data, method, params, choices, trials):
    space = params | {name: {"choice": values} for name, values in choices.items()}
    space |= {"learning_rate": {"log": LEARNING_RATES}} | ({} if method == "rdae" else {"scaling": "standard"})

    def run(name, count):
        search = {"trials": count, "prune": False, "start": _points(choices, count)}
        return sweep(folder, name, method=method, preset="paper", data=data, params=space, search=search)

    few = max(2, trials // 8)
    run("warm-up", 1)
    began = time.time()
    short, long = run("short", few), run("long", few + trials)
    with Record(folder / "home/sweeps/short/record.db") as record:
        first = min(trial.ended for trial in record.trials()) - began
    with Record(folder / "home/sweeps/long/record.db") as record:
        last = [record.steps(trial.number)[-1].metrics for trial in record.trials()]
    score = max(
        -step["validation_reconstruction_error"] if method == "rdae" else step["validation_accuracy"] for step in last
    )
    pace = (long["seconds"] - short["seconds"]) / trials
    return {"pace": pace, "steps": long["optimizer_steps"] / (few + trials), "score": score, "first": first}


def measure(name):
    method, params, choices, shapes, waves, trials = WORKS[name]
    found = {}
    for shape in shapes:
        with workspace() as folder:
            data = write_data(folder, method, shape)
            found.setdefault("aerotune", []).append(_ours(folder, data, method, params, choices, trials))
            for peer in ("tuned", "stock") if name == "yardstick" else ("tuned",):
                count = CORES * (3 if peer == "stock" else waves * (2 if choices else 1))
                found.setdefault(peer, []).append(_peer(folder, peer, method, params, choices, count))
    mean = {who: {key: float(np.mean([run[key] for run in runs])) for key in runs[0]} for who, runs in found.items()}
    rows = [
        [
            who,
            own["pace"],
            f"{own['pace'] / mean['aerotune']['pace']:.1f}x",
            round(own["steps"]),
            f"{own['score']:.4f}",
            f"{own['first']:.1f}",
        ]
        for who, own in mean.items()
    ]
    print_table(
        [name, "seconds a trial", "ratio", "optimiser steps", "best validation score", "first trial, seconds"], rows
    )


if __name__ == "__main__":
    for work in sys.argv[1:] or WORKS:
        measure(work)
