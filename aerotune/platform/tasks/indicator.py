"""A fleet's cycles and their split."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aerotune.arrays import Floats, Ints, State
from aerotune.data.columnar import open_columnar
from aerotune.data.cycles import Cycles, expected_columns, read_cycles
from aerotune.data.fleet_spec import FleetReading, FleetSpec
from aerotune.data.fleet_split import split_fleet
from aerotune.data.spec import SplitSpec
from aerotune.errors import InputError, listed
from aerotune.hashing import array_digest, digest
from aerotune.platform.home import Home
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.tasks.base import Part, Scored, Task
from aerotune.signals.flight_cycles import cycles_of_files
from aerotune.trainables.exhibits import Exhibit, Plot, Series, Table
from aerotune.trainables.indicators import scores
from aerotune.trainables.indicators.band import trend
from aerotune.trainables.indicators.fleet import FleetDevelopment, FleetProblem, History
from aerotune.trainables.indicators.model import IndicatorModel
from aerotune.trainables.model import Model
from aerotune.trainables.recipes import Recipe

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient

_DURATIONS, _DEPTHS = (0, 3, 10, 30, 100, np.inf), (0, 1, 2, 5, 10, np.inf)
_UNITS_PLOTTED = 8
_TAME = 1e30


def open_cycles(path: Path, reading: FleetReading, for_training: bool, watch: Watcher) -> Cycles:
    if reading.kind == "cycles":
        return read_cycles(open_columnar(path, expected_columns(reading), reading.columns), reading, for_training)

    def report(done: int, total: int) -> None:
        watch(Progress(path.name, "reading flights", done, total))

    return cycles_of_files(path, reading, for_training, Home.current().flights, report)


@dataclass(frozen=True)
class IndicatorTask(Task):
    cycles: Cycles  # those that can be scored, by unit and then by time
    reading: FleetReading
    unscored: list[str]  # the reason for each of the others

    interval_metrics = ("usefulness", "miss_rate", "false_alarm_rate")

    @classmethod
    def open(cls, data: FleetSpec, split: SplitSpec, watch: Watcher) -> "IndicatorTask":
        if not data.group and split.by == "group":
            raise InputError("Name the column of aircraft or engines under data.group, or set `split: {by: time}`.")
        every = open_cycles(Path(data.path), data, True, watch)
        unscored = list(filter(None, every.reasons))
        if len(unscored) == len(every):
            raise InputError(f"{data.path} has no cycle that can be scored: {Counter(unscored).most_common(1)[0][0]}.")
        # One order, whatever the order of the rows and columns, so that shuffling them changes nothing.
        order = np.lexsort((np.array(every.hashes), every.times, np.array(every.units)))
        cycles = every.take(order[every.scored[order]])
        if (wild := np.abs(cycles.x) > _TAME).any():
            row, feature = np.argwhere(wild)[0]
            raise InputError(
                f"{cycles.rows.place(row)}: '{cycles.names[feature]}' is {cycles.x[row, feature]:g}. "
                "List that under data.missing."
            )
        reading = data.reading()
        if data.kind == "cycles":
            cycles = replace(cycles, names=tuple(sorted(cycles.names)), x=cycles.x[:, np.argsort(cycles.names)])
            reading = reading.model_copy(update={"features": cycles.names})
        return cls(*split_fleet(cycles, data.group, split), split.by == "time", cycles, reading, unscored)

    @cached_property
    def problem(self) -> FleetProblem:
        return FleetProblem(self.reading.kind, self.cycles.names, bool(self.reading.limits), self.reading.two_sided)

    @cached_property
    def history(self) -> History:
        cycles = self.cycles
        _, first, units, counts = np.unique(cycles.units, return_index=True, return_inverse=True, return_counts=True)
        ages = (np.arange(len(cycles)) - first[units]) / np.maximum(counts[units] - 1, 1)
        # Past the cap, the features cannot tell a longer excursion from a shorter one.
        severity = cycles.depth * cycles.seconds_out.clip(max=self.reading.bins.cap or np.inf)
        return History(units, ages, cycles.broke_limit, severity)

    @cached_property
    def fingerprint(self) -> str:
        table = np.column_stack([self.cycles.x, *vars(self.history).values()])
        return digest(array_digest(np.ascontiguousarray(table)), self.population.groups, self.problem)

    def development(self, seed: int, metric: str) -> FleetDevelopment:
        rows, source = self.split.development, Recipe(digest(self.fingerprint, self.split_fingerprint))
        partitions = self.split.within_development()
        return FleetDevelopment(
            self.problem, self.cycles.x[rows], self.history.take(rows), partitions, source, seed, metric
        )

    def model(self, method: str, params: dict[str, Any], state: State) -> Model:
        return IndicatorModel(method, params, self.problem, self.reading, self.partitions, state)

    def predict(self, pool: "PoolClient", model: Model, part: Part) -> Scored:
        models = [(model.only(at), each.validation) for at, each in enumerate(self.split.partitions)]
        if part == "test":
            models = [(model, self.split.test)]
        hi, rows = np.concatenate([own.predict(self.cycles.x[rows])[:, 0] for own, rows in models]), self.rows_of(part)
        smoothed = trend(hi, self.history.units[rows], self.cycles.times[rows], model.typed_params.trend_span)
        return Scored(rows, np.column_stack([hi, smoothed]))

    def outputs(self, model: Model, rows: Ints) -> Floats:
        cycles, theirs = self.cycles.take(rows), model.reading.model_dump()
        if theirs["kind"] != self.reading.kind:
            raise InputError(f"It takes {theirs['kind']}, not {self.reading.kind}.")
        if theirs != self.reading.model_dump():
            every = open_cycles(cycles.rows.source, FleetReading.model_validate(theirs), False, ignore)
            places = {name: row for row, name in enumerate(every.rows.ids)}
            if absent := [name for name in cycles.rows.ids if name not in places]:
                raise InputError(f"Read its way, the data has no cycle {absent[0]}.")
            cycles = every.take(np.array([places[name] for name in cycles.rows.ids]))
        [columns] = model.tables(cycles)
        # A cycle that it cannot score raises no alarm.
        return np.asarray(np.nan_to_num(np.column_stack([columns["health_indicator"], columns["trend"]]), nan=1))

    def truth(self, rows: Ints) -> dict[str, Any]:
        return vars(self.history.take(rows)) | {"limited": self.problem.limited}

    def trivial(self, part: Part) -> Scored:
        """Always healthy."""
        return Scored(self.rows_of(part), np.ones((len(self.rows_of(part)), 2)))

    def scores(self, scored: Scored) -> dict[str, float]:
        history, limited = self.history.take(scored.rows), self.problem.limited
        found = {
            name: score(scored.outputs[:, 0], history, limited)
            for name, score in (scores.step_scores(limited) | scores.METRICS).items()
        }
        if not limited:
            found["trend_age_correlation"] = scores.age_correlation(scored.outputs[:, 1], history, limited)
        elif not history.broke_limit.any():
            del found["miss_rate"], found["grading"]
        return found

    def score(self, metric: str, rows: Ints, outputs: Floats) -> float:
        measures = scores.step_scores(True) | scores.METRICS
        return measures[metric](outputs[:, 0], self.history.take(rows), self.problem.limited)

    def group_metric(self, metric: str) -> str:
        return "usefulness"

    def describe(self) -> dict[str, Any]:
        return {
            "cycles": len(self.cycles),
            "kind": self.reading.kind,
            "units": len(set(self.cycles.units)),
            "features": listed(self.cycles.names, 30),
        }

    def remarks(self) -> Iterator[str]:
        if self.unscored:
            yield (
                f"{len(self.unscored)} cycles cannot be scored, and are left out. Most often: "
                f"{Counter(self.unscored).most_common(1)[0][0]}."
            )
        known = self.cycles.x[self.split.development]
        if constant := [
            name for name, spread in zip(self.cycles.names, np.ptp(known, axis=0), strict=True) if not spread
        ]:
            yield f"These features never vary outside test: {listed(constant)}."
        for name, column in zip(self.cycles.names, known.T, strict=True):
            if abs(scores.age_correlation(column, self.history.take(self.split.development), False)) > 0.999:
                yield (
                    f"'{name}' moves in step with the cycle's number, which flatters any indicator. "
                    "Leave it out of data.features."
                )
        if self.problem.limited and not self.cycles.broke_limit[self.split.test].any():
            yield "No test cycle breaks a limit, so no miss rate can be measured."

    def exhibits(self, scored: Scored) -> Iterator[Exhibit]:
        cycles, hi = self.cycles.take(scored.rows), scored.outputs[:, 0]
        if cycles.broke_limit.any() and self.reading.kind == "flights":
            yield Table("Misses of the indicator alone, by seconds beyond the limit and by depth", misses(cycles, hi))
        units = np.array(cycles.units)
        for unit, _ in Counter(cycles.units).most_common(_UNITS_PLOTTED):
            own, smoothed = scored.outputs[units == unit].T
            number, broke = np.arange(1, len(own) + 1), cycles.broke_limit[units == unit]
            flagged = broke | (own < scores.THRESHOLD)
            series = [Series("health indicator", number, own), Series("trend", number, smoothed)]
            series += [Series("flagged", number[flagged], own[flagged], points=True)]
            yield Plot(f"Unit {unit}", "cycle", "health indicator", series, band=(scores.THRESHOLD, 1))


def misses(cycles: Cycles, hi: Floats) -> list[list[Any]]:
    """A table of missed and abnormal cycles, with its header."""

    def span(low: float, high: float) -> str:
        return f"{low:g} to {high:g}" if np.isfinite(high) else f"{low:g} or more"

    rows: list[list[Any]] = [["seconds", *(f"depth {span(*ends)}" for ends in pairwise(_DEPTHS))]]
    for shortest, longest in pairwise(_DURATIONS):
        lasting = cycles.broke_limit & (cycles.seconds_out >= shortest) & (cycles.seconds_out < longest)
        found = (hi[lasting & (cycles.depth >= low) & (cycles.depth < high)] for low, high in pairwise(_DEPTHS))
        rows.append([span(shortest, longest), *(f"{np.sum(own >= scores.THRESHOLD)} of {len(own)}" for own in found)])
    return rows
