"""`aerotune demo`: simulate data, sweep, promote and predict."""

from pathlib import Path
from typing import Any

import yaml

from aerotune.data.bearing_simulator import FAULT_ORDERS, simulate_bearings
from aerotune.errors import InputError, PromotionRefusedError, suggestion
from aerotune.platform.home import Home
from aerotune.platform.prediction import predict
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.promotion import promote
from aerotune.platform.running import run

_BEARINGS = """\
# Simulated bearings: {faults}.
name: demo-{method}
method: {method}
data:
  path: history/manifest.csv
  group: bearing
{more}search:
  trials: {trials}
"""


def _rwi_lstm(folder: Path) -> tuple[str, Path]:
    simulate_bearings(folder / "history", bearings=60)
    orders = ", ".join(f"{order:.3f}" for order in FAULT_ORDERS.values())
    text = _BEARINGS.format(
        faults="healthy, or faulty in a race or a ball",
        method="rwi-lstm",
        more=f"  fault_orders: [{orders}]\n",
        trials=24,
    )
    return text, simulate_bearings(folder / "new", bearings=8, recordings=1, seed=1)


def _bilstm(folder: Path) -> tuple[str, Path]:
    one_in_six = ("outer", *["healthy"] * 5)
    simulate_bearings(folder / "history", bearings=300, seconds=0.2, conditions=one_in_six)
    text = _BEARINGS.format(faults="one in six has a fault on its outer race", method="bilstm", more="", trials=12)
    return text, simulate_bearings(folder / "new", 12, recordings=1, seconds=0.2, seed=1, conditions=one_in_six)


def _rdae(folder: Path) -> tuple[str, Path]:
    from aerotune.data.fleet_simulator import data_section, simulate_fleet

    simulate_fleet(folder / "history", aircraft=25, flights=40)
    sweep = {
        "name": "demo-rdae",
        "method": "rdae",
        "data": data_section("history/manifest.csv", "dp"),
        "search": {"trials": 16},
    }
    text = "# Simulated duct pressure of a Boeing 737 fleet.\n" + yaml.safe_dump(sweep, sort_keys=False)
    return text, simulate_fleet(folder / "new", aircraft=1, flights=40, seed=1)


# Each writes its data, and returns the sweep file's text and the path of new data to predict.
_DEMOS = {"rwi-lstm": _rwi_lstm, "bilstm": _bilstm, "rdae": _rdae}


def demo(method: str = "rwi-lstm", *, trials: int | None = None, watch: Watcher = ignore) -> dict[str, Any]:
    """The whole path on simulated data. Returns the sweep's result, the promotion, and where the files are."""
    if method not in _DEMOS:
        raise InputError(f"There is no demo of '{method}'. {suggestion(method, _DEMOS)}")
    folder = Home.current().folder / "demo" / method
    file, predictions = folder / "sweep.yaml", folder / "predictions.csv"
    watch(Progress(f"demo-{method}", "simulating data"))
    text, new_data = _DEMOS[method](folder)
    # The user may have edited it since the last demo.
    if not file.exists():
        file.write_text(text, "utf-8")
    result = run(file, trials, watch=watch)
    watch(Progress(result["name"], "registering the winner"))
    try:
        promotion = promote(result["name"])
    except PromotionRefusedError as refusal:
        promotion = refusal.result
    predict(promotion["uri"], new_data, predictions)
    return result | {"promotion": promotion, "file": str(file), "predictions": str(predictions)}
