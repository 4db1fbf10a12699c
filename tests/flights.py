"""Flights built by hand for the Boeing 737 preset."""

import numpy as np
import pandas as pd

DP = {
    "kind": "flights",
    "preset": "b737-dp",
    "sample_rate": 1,
    "conditions": {"fifth_stage": {"column": "stage", "equals": 5}},
}
CRUISE = dict.fromkeys(
    ["start_valve_1", "start_valve_2", "apu_bleed", "engine_anti_ice_1", "engine_anti_ice_2", "wing_anti_ice"], 0
)
CRUISE |= {"isolation_valve_left": 1, "isolation_valve_right": 1, "stage": 5}


def flight(*stretches, rate=1):
    """(psi, seconds) in cruise, after a second at 3 psi for each condition, in which that one alone fails."""
    values, seconds = zip(*[(3, len(CRUISE)), *stretches], strict=True)
    table = pd.DataFrame({"dp": np.repeat(values, np.multiply(seconds, rate)).astype(float), **CRUISE})
    for second, (name, value) in enumerate(CRUISE.items()):
        table.loc[second * rate : (second + 1) * rate - 1, name] = 9 if name == "stage" else 1 - value
    return table
