"""Scores that do not leak, and sweeps that repeat."""

import numpy as np
import pandas as pd

import aerotune
from tests.flights import flight
from tests.helpers import cli_json, example, outcome, real_data, record, sequences, sweep_file


def test_forty_rounds_on_noise_stay_at_chance(tmp_path):
    split = np.repeat(["train", "validation", "test"], [300, 1500, 1500])
    data = sequences(tmp_path / "noise.npz", rows=3300, signal=0, split=split)
    result = aerotune.run(
        sweep_file(
            tmp_path, preset="paper", data=data, params={"learning_rate": 0.01, "hidden": 32, "scaling": "standard"}
        )
    )
    with record("sweep") as opened:
        steps = [step.metrics for step in opened.steps(0)]
    assert len(steps) == 40
    assert max(step["validation_balanced_accuracy"] for step in steps) < 0.39
    assert abs(result["best"]["test"]["balanced_accuracy"] - 1 / 3) < 0.05
    assert max(step["paper_leaky_cv_accuracy"] for step in steps) > 0.7


def test_test_rows_change_no_weight_and_one_seed_gives_one_sweep(tmp_path, bearings):
    manifest = pd.read_csv(bearings["path"])
    manifest["path"] = [str(bearings["path"].parent / name) for name in manifest.path]
    manifest.to_csv(tmp_path / "same.csv", index=False)
    for row in manifest.index[manifest.bearing < 8]:
        np.save(tmp_path / f"{row}.npy", 1000 * np.random.default_rng(row).normal(size=9000))
        manifest.loc[row, ["path", "label"]] = f"{row}.npy", "ball"
    manifest.to_csv(tmp_path / "changed.csv", index=False)
    params = {"scale_signal": True, "outliers": "all", "denoise": True, "rounds": 4, "window": {"choice": [256, 400]}}
    common = {"split": {"test": list(range(8))}, "params": params, "search": {"trials": 8}}
    first = aerotune.run(sweep_file(tmp_path, "first", data=bearings | {"path": "same.csv"}, **common))
    again = cli_json(
        "run",
        sweep_file(tmp_path, "again", data=bearings | {"path": "same.csv"}, **common),
        prefix=["taskset", "-c", "0"],
    )
    aerotune.run(sweep_file(tmp_path, "changed", data=bearings | {"path": "changed.csv"}, **common))
    assert outcome("first") == outcome("again") == outcome("changed")
    assert first["best"]["test"] == again["best"]["test"] and first["trials"]["pruned"]


def test_the_indicator_grades_flights_built_by_hand(tmp_path, fleet):
    aerotune.run(sweep_file(tmp_path, method="rdae", preset="default", data=fleet))
    excursions = {
        "normal": (42, 1),
        "mild": (33, 3139),
        "lost": (5, 850),
        "over": (57, 300),
        "beyond": (95, 40),
        "unscored": (42, 1),
    }
    (tmp_path / "new").mkdir()
    for name, stretch in excursions.items():
        table = flight((41, 1000), (46, 500), stretch).assign(wing_anti_ice=int(name == "unscored"))
        table.loc[5, "wing_anti_ice"] = 1
        table.assign(dp_1=table.dp, dp_2=table.dp, stage_1=table.stage, stage_2=table.stage).to_csv(
            tmp_path / f"new/{name}.csv"
        )
    found = aerotune.predict(aerotune.promote("sweep")["uri"], tmp_path / "new").set_index("id")
    hi, abnormal = (
        {name: found[column][f"{name}.csv/1"] for name in excursions} for column in ("health_indicator", "abnormal")
    )
    assert hi["lost"] < hi["mild"] < 0.5 <= hi["normal"]
    assert max(hi["over"], hi["beyond"]) < 0.5
    assert abnormal == dict.fromkeys(excursions, True) | {"normal": False, "unscored": None}
    assert np.isnan(hi["unscored"]) and "wing_anti_ice" in found.reason["unscored.csv/1"]


def test_cmapss_falls_with_age_and_ignores_row_order_and_cycle_number(tmp_path):
    path = real_data("cmapss") / "train_FD001.txt"
    lines = path.read_text().splitlines()
    (tmp_path / "shuffled.txt").write_text("\n".join(np.random.default_rng(0).permutation(lines)))
    tables = []
    for name, source in (("plain", path), ("shuffled", tmp_path / "shuffled.txt")):
        file = example("cmapss", tmp_path, path=source)
        file.write_text(file.read_text().replace("name: cmapss", f"name: {name}"))
        result = aerotune.run(file, 4)
        tables.append(aerotune.predict(aerotune.promote(name)["uri"], source).set_index("id").sort_index())
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert (
        result["best"]["test"]["age_correlation"] <= -0.925
        and result["best"]["test"]["trend_age_correlation"] <= -0.985
    )
    assert (
        max(
            own.health_indicator.corr(own.index.to_series().str.split("/").str[1].astype(int), "spearman")
            for _, own in tables[0].groupby(lambda name: name.split("/")[0])
        )
        < 0
    )
    renumbered = [" ".join([unit, str(10_000 - int(cycle)), *rest]) for unit, cycle, *rest in map(str.split, lines)]
    (tmp_path / "renumbered.txt").write_text("\n".join(renumbered))
    assert aerotune.predict("plain", tmp_path / "renumbered.txt").health_indicator.equals(
        aerotune.predict("plain", path).health_indicator
    )
