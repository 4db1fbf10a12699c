"""Health indicators on a simulated fleet and on C-MAPSS. Usage: python -m benchmarks.indicators [STUDY ...]"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from aerotune.data.fleet_simulator import data_section, simulate_fleet
from benchmarks.common import aerotune, peak_memory, real_data, start, sweep, sweep_file, workspace
from benchmarks.tables import print_table

CMAPSS_COLUMNS = ["unit", "cycle", "setting_1", "setting_2", "setting_3", *(f"sensor_{n}" for n in range(1, 22))]


def _fleet(folder):
    """2,474 cycles to train and choose on, and 90 other aircraft to test on."""
    known = pd.read_csv(simulate_fleet(folder / "known", aircraft=20, flights=62, seed=10)).iloc[:1237]
    unseen = pd.read_csv(simulate_fleet(folder / "unseen", aircraft=90, flights=40, seed=11))
    parts = [
        known.assign(path="known/" + known.path, split="train"),
        unseen.assign(path="unseen/" + unseen.path, split="test"),
    ]
    pd.concat(parts).to_csv(folder / "fleet.csv", index=False)
    return folder / "fleet.csv"


def fleet(folder):
    os.environ["AEROTUNE_HOME"] = str(folder / "home")
    from aerotune.platform.conclusion import record_predictions
    from aerotune.platform.home import Home
    from aerotune.platform.record import Record
    from aerotune.platform.sweep import open_sweep
    from aerotune.platform.tasks.indicator import misses

    manifest = _fleet(folder)
    for parameter in ("dp", "pcot"):
        rows = []
        for method, preset in (
            ("rdae", "default"),
            ("rdae", "paper"),
            ("dae", "default"),
            ("kpca", "default"),
            ("pca", "default"),
        ):
            name = f"{parameter}-{method}-{preset}"
            result = sweep(folder, name, method=method, preset=preset, data=data_section(manifest, parameter))
            with Record.of(name, Home.current()) as record:
                scored = record_predictions(record, "test")
            cycles, hi = open_sweep(folder / f"{name}.yaml").task.cycles.take(scored.rows), scored.outputs[:, 0]
            missed, test = hi[cycles.seconds_out >= 30] >= 0.5, result["best"]["test"]
            shares = [f"{value:.4f}" for value in (missed.mean(), test["miss_rate"], test["false_alarm_rate"])]
            rows.append(
                [
                    f"{method}, {preset}",
                    f"{missed.sum()} of {len(missed)}",
                    *shares,
                    test["grading"],
                    result["best"]["validation"]["usefulness"],
                ]
            )
            if len(rows) == 1:
                header, *body = misses(cycles, hi)
                print_table([f"{parameter}: {header[0]}", *header[1:]], body)
        header = [
            "missed, 30 s or more",
            "as a rate",
            "miss rate, any length",
            "false alarms",
            "grading",
            "validation usefulness",
        ]
        print_table([f"simulated {parameter}", *header], rows)


def cmapss(folder):
    if not (source := real_data("cmapss")):
        return
    path, rows = source / "train_FD001.txt", []
    data = {"kind": "cycles", "path": path, "columns": CMAPSS_COLUMNS, "group": "unit", "order": "cycle"}
    for method, seed in (*(("rdae", seed) for seed in range(5)), ("dae", 0), ("kpca", 0), ("pca", 0)):
        name = f"{method}-{seed}"
        result = sweep(
            folder, name, method=method, data=data, split={"test": list(range(81, 101))}, search={"seed": seed}
        )
        aerotune(folder, "promote", name)
        aerotune(folder, "predict", name, path, "-o", folder / "hi.csv")
        table = pd.read_csv(folder / "hi.csv")
        table[["unit", "cycle"]] = table.id.str.split("/", expand=True).astype(int)
        columns = ["cycle", "health_indicator", "trend"]
        each = np.array([own[columns].corr("spearman").cycle[1:] for _, own in table[table.unit > 80].groupby("unit")])
        figures = (
            result["best"]["validation"]["age_correlation"],
            each[:, 0].mean(),
            each[:, 0].max(),
            each[:, 1].mean(),
        )
        rows.append([f"{method}, seed {seed}", *(f"{value:.4f}" for value in figures)])
    print_table(["cmapss, Spearman", "HI, validation", "HI, test", "HI, worst test engine", "trend, test"], rows)


def scaling(folder):
    """250 distinct flights of about 4,000 rows stand, as hard links, for all of them."""
    files, rows = pd.read_csv(simulate_fleet(folder / "some", aircraft=10, flights=25)), []
    for count in (2_500, 25_000):
        (own := folder / str(count)).mkdir()
        listed = files.iloc[np.arange(count) % len(files)]
        for number, name in enumerate(listed.path):
            Path(own / f"{number}.parquet").hardlink_to(folder / "some" / name)
        listed.assign(path=[f"{number}.parquet" for number in range(count)]).to_csv(own / "manifest.csv", index=False)
        file = sweep_file(own, "flights", method="rdae", data=data_section(own / "manifest.csv", "dp"))
        for state in ("new", "cached"):
            began = time.perf_counter()
            peak = peak_memory(start(own, "features", file, "-o", own / "features.parquet"))
            rows.append([f"{count:,}, {state}", time.perf_counter() - began, peak / 2**30])
    print_table(["flights", "seconds", "peak GB"], rows)


STUDIES = {study.__name__: study for study in (fleet, cmapss, scaling)}

if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        with workspace() as scratch:
            STUDIES[study](scratch)
