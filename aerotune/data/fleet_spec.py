"""The `data` section for flights and cycles. Conditions and limits are data: none is ever evaluated as code."""

import operator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator, model_validator

from aerotune.arrays import Flags, Floats
from aerotune.data.spec import Location, Names, Section, Word, as_list
from aerotune.data.text import column_key
from aerotune.data.units import conversion
from aerotune.errors import suggestion

FLEET_KINDS = ("flights", "cycles")
_BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}


class Test(Section):
    """Holds where a column's value, or one bit of it, meets every bound given."""

    column: str | None = None
    bit: int | None = Field(default=None, ge=0, le=52)  # 0 is the lowest
    equals: Names = ()  # any of these
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.equals and self.low is None and self.high is None:
            raise ValueError(f"needs one of: equals, {', '.join(_BOUNDS)}")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("can never hold, since its lower bound lies above its upper")
        return self

    @property
    def low(self) -> float | None:
        return self.above if self.at_least is None else self.at_least

    @property
    def high(self) -> float | None:
        return self.below if self.at_most is None else self.at_most

    def passing_value(self) -> float | str:
        if self.equals:
            return float(self.equals[0]) if self.equals[0].isdecimal() else self.equals[0]
        low = (self.high or 0) - 2 if self.low is None else self.low
        return (low + (low + 2 if self.high is None else self.high)) / 2

    def within_bounds(self, values: NDArray[Any]) -> Flags:
        holds: Flags = np.isfinite(values)
        for name, compare in _BOUNDS.items():
            if (bound := getattr(self, name)) is not None:
                holds &= compare(values, bound)
        return holds

    def excess(self, values: Floats) -> Floats:
        """How far each value lies outside the bounds."""
        low, high = -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high
        return np.asarray(np.abs(values - values.clip(low, high)))


class Bins(Section):
    """Edges that run outwards from the normal range. The last bin on each side is open-ended."""

    high: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    cap: float | None = Field(default=None, gt=0)  # seconds
    # This many of the outermost bins are severe: one that reaches the cap raises every milder bin to it.
    severe_high: int = Field(default=0, ge=0)
    severe_low: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _run_outwards(self) -> Self:
        if any(a >= b for edges in (self.high, self.low[::-1]) for a, b in pairwise(edges)):
            raise ValueError("must list 'high' edges rising, and 'low' edges falling")
        if self.high and self.low and self.low[0] > self.high[0]:
            raise ValueError("must keep the 'low' edges under the 'high' ones")
        if (self.severe_high or self.severe_low) and self.cap is None:
            raise ValueError("needs a 'cap' for its severe bins")
        return self


def _per_column(value: Any) -> Any:
    return value if isinstance(value, dict) else {"*": value}


class FleetReading(Section):
    """How files become cycles. A registered model keeps this part, and reads new files the same way."""

    kind: Annotated[Literal["flights", "cycles"], Word] = "flights"
    id: str | None = None
    group: Names = ()
    order: str | None = None
    columns: Names = ()
    limits: Annotated[tuple[Test, ...], BeforeValidator(as_list)] = ()
    # Values that mean 'no reading': a list for all columns, or a list for each.
    missing: Annotated[dict[str, Names], BeforeValidator(_per_column)] = Field(default_factory=dict)
    # Cycles only.
    features: Names = ()
    # Flights only.
    flight: str | None = None
    time: str | None = None
    sample_rate: float | None = Field(default=None, gt=0)
    parameter: str | None = None
    unit: str | None = None  # of the bins and limits
    recorded_unit: str | None = None
    names: dict[str, str] = Field(default_factory=dict)
    engines: dict[str, dict[str, str]] = Field(default_factory=dict)
    conditions: dict[str, Test] = Field(default_factory=dict)
    statistics: tuple[Annotated[Literal["max", "min", "mean"], Word], ...] = ("max", "min", "mean")
    bins: Bins = Field(default_factory=Bins)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "cycles":
            for name in ("flight", "time", "sample_rate", "parameter", "names", "engines", "conditions", "unit"):
                if getattr(self, name):
                    raise ValueError(f"has '{name}', which is for flights and not for cycles. Remove it")
            if not self.order:
                raise ValueError("needs 'order': the column of cycle numbers or dates, which must not be a feature")
            if any(limit.column is None for limit in self.limits):
                raise ValueError("must name a 'column' in each of its limits")
        else:
            if not self.parameter:
                raise ValueError("needs a 'preset', or the 'parameter' that the indicator is built from")
            if self.features or any(limit.column for limit in self.limits):
                raise ValueError("takes flights' features and limits from 'parameter' alone. Remove the other columns")
            if not (self.statistics or self.bins.high or self.bins.low):
                raise ValueError("gives no feature. List 'statistics' or 'bins'")
            conversion(self.recorded_unit, self.unit)
        if any(limit.equals or limit.bit is not None for limit in self.limits):
            raise ValueError(f"takes only bounds as limits: {', '.join(_BOUNDS)}")
        return self

    @property
    def two_sided(self) -> bool:
        return any(test.low is not None for test in self.limits) and any(test.high is not None for test in self.limits)

    def column_of(self, name: str, engine: str) -> str:
        """The file's column for a name that the settings use."""
        key = column_key(name)
        return self.engines.get(engine, {}).get(key) or self.names.get(key) or name

    def no_readings(self, *names: str) -> tuple[str, ...]:
        return tuple(value for name in ("*", *names) for value in self.missing.get(column_key(name), ()))


class FleetSpec(FleetReading):
    path: Location
    preset: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _over_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("conditions") or {}, dict):
            return given
        preset = _presets().get(str(given.get("preset")).strip().casefold(), {})
        merged = preset | given
        if isinstance(given.get("bins"), dict):
            merged["bins"] = preset.get("bins", {}) | given["bins"]
        own = given.get("conditions") or {}
        for name, test in preset.get("conditions", {}).items():
            if test is None and name not in own:
                raise ValueError(
                    f"must state the condition '{name}', for which the preset has no test. "
                    f"Under 'conditions', write {name}: {{column: YOUR_COLUMN, equals: 1}}, or null to go without"
                )
        merged["conditions"] = {name: test for name, test in (preset.get("conditions", {}) | own).items() if test}
        return merged

    @field_validator("preset")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name and name.strip().casefold() not in _presets():
            raise ValueError(f"there is no such preset. {suggestion(name, _presets())}")
        return name

    @model_validator(mode="after")
    def _maps_only_names_in_use(self) -> Self:
        used = [self.parameter or "", "serial", *(test.column or name for name, test in self.conditions.items())]
        known = [column_key(name) for name in used]
        for name in (name for mapping in (self.names, *self.engines.values()) for name in mapping):
            if name not in known:
                raise ValueError(f"maps the name '{name}', which no setting uses. {suggestion(name, known)}")
        return self

    def reading(self) -> FleetReading:
        return FleetReading(**self.model_dump(include=set(FleetReading.model_fields)))


def _presets() -> dict[str, dict[str, Any]]:
    import yaml

    presets: dict[str, dict[str, Any]] = yaml.safe_load(
        Path(__file__).with_name("flight_presets.yaml").read_text("utf-8")
    )
    return presets
