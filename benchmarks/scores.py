"""Test scores of the `default` presets at 32 trials. Usage: python -m benchmarks.scores [STUDY ...]"""

import csv
import sys

import numpy as np

from aerotune.data.bearing_simulator import simulate_bearings
from benchmarks.common import real_data, sweep, workspace
from benchmarks.tables import print_table

SEEDS = (0, 1, 2)
# The 6205 bearing's inner-race, outer-race and ball frequencies, as multiples of shaft speed.
FAULT_ORDERS = [5.415, 3.585, 4.714]
METRIC = "balanced_accuracy"


def _summarise(title, runs):
    def figures(result):
        best, cheap = result["best"], result["baselines"]["logistic"]["test"][METRIC]
        return [best["validation"][METRIC], best["test"][METRIC], best["test"]["auc"], cheap, result["seconds"] / 60]

    rows = [[name, *figures(result)] for name, result in runs.items()]
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    print_table([title, "validation", "test", "test AUC", "logistic, test", "minutes"], rows)


def _each_held_out(folder, title, column, params=None, **data):
    if cwru := real_data("cwru"):
        with (cwru / "manifest.csv").open() as file:
            groups = sorted({row[column] for row in csv.DictReader(file)})
        data = {"path": cwru / "manifest.csv", "group": column, **data}
        runs = {
            group: sweep(
                folder, f"{column}-{group}", method="rwi-lstm", data=data, split={"test": [group]}, params=params
            )
            for group in groups
        }
        _summarise(title, runs)


def cwru_loads(folder):
    _each_held_out(folder, "cwru, load held out", "load")


def cwru_sizes(folder):
    _each_held_out(folder, "cwru, fault size held out", "fault_size")


def cwru_sizes_envelope(folder):
    title = "cwru, fault size held out, envelope features at the fault orders"
    _each_held_out(folder, title, "fault_size", {"features": "envelope"}, fault_orders=FAULT_ORDERS)


def simulated(folder):
    """The search is told nothing of the bearings' geometry, like the paper's recipe."""
    for preset in ("paper", "default"):
        runs = {}
        for seed in SEEDS:
            data = {
                "path": simulate_bearings(folder / f"data{seed}", bearings=160, seed=100 + seed),
                "group": "bearing",
            }
            sections = {"data": data, "split": {"test": list(range(100, 160))}, "search": {"seed": seed}}
            runs[f"seed {seed}"] = sweep(folder, f"{preset}-{seed}", method="rwi-lstm", preset=preset, **sections)
        _summarise(f"60 unseen simulated bearings, {preset}", runs)


def _over_seeds(folder, name):
    if data := real_data(name):
        sections = {"method": "bilstm", "data": {"path": data / f"{name}.npz"}}
        _summarise(
            name, {f"seed {seed}": sweep(folder, f"{name}-{seed}", search={"seed": seed}, **sections) for seed in SEEDS}
        )


def forda(folder):
    _over_seeds(folder, "forda")


def wafer(folder):
    _over_seeds(folder, "wafer")


STUDIES = {study.__name__: study for study in (cwru_loads, cwru_sizes, cwru_sizes_envelope, simulated, forda, wafer)}

if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        with workspace() as scratch:
            STUDIES[name](scratch)
