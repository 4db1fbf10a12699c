"""A sweep ready to run: its file checked, its data read and split, and its space settled. Ray has not started."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from aerotune.cluster.user_code import Sources, look_beside, user_sources
from aerotune.data.fleet_spec import FleetSpec
from aerotune.errors import InputError, suggestion
from aerotune.hashing import digest
from aerotune.platform.home import Home
from aerotune.platform.lineage import Ancestor, provenance_of, seen_by
from aerotune.platform.progress import Watcher, ignore
from aerotune.platform.record import Record, winner
from aerotune.platform.remote import with_local_paths
from aerotune.platform.space import corner, fit_to_data, published_values, read_space, samples_needed
from aerotune.platform.sweep_file import MAX_TRIALS, SweepFile, read_sweep_file
from aerotune.platform.tasks.base import Task
from aerotune.platform.tasks.classification import ClassificationTask
from aerotune.platform.yaml_text import Document
from aerotune.search_spaces.library import START
from aerotune.search_spaces.ranges import Range, Space, Value, fixed, grid_values, searched, written
from aerotune.trainables.catalogue import find_method, presets_of
from aerotune.trainables.contract import Method
from aerotune.trainables.custom import LightningMethod
from aerotune.trainables.model import Model

ROUNDS = "rounds"
_DEFAULT_TRIALS, _SMOKE_TRIALS = 32, 4


@dataclass(frozen=True)
class Settings:
    """A sweep file, checked as far as it can be without reading its data."""

    file: SweepFile
    document: Document
    method: Method[Any]
    preset: Space
    own: Space
    start: list[Space]
    suggested: list[dict[str, Value]]  # the paper's values, and the preset's starting points


@dataclass(frozen=True)
class Sweep:
    file: SweepFile
    method: Method[Any]
    space: Space
    start: list[dict[str, Value]]
    task: Task
    experiment: str
    path: Path  # of the sweep file
    ancestor: Ancestor | None = None

    @property
    def metric(self) -> str:
        return self.file.search.metric or self.method.metrics[0]

    @property
    def rounds(self) -> int | None:
        """Where it is fixed, it is a budget: raising it extends the sweep."""
        return rounds if isinstance(rounds := self.space.get(ROUNDS), int) else None

    @cached_property
    def code(self) -> Sources:
        """The user's own method, if it is one."""
        return user_sources(self.file.method)

    @property
    def sampler(self) -> str:
        return self.file.search.sampler or self.method.sampler

    @cached_property
    def trials(self) -> int:
        """The budget. Without ranges, further trials would differ only by their seeds."""
        given, ranges = self.file.search.trials, searched(self.space).values()
        if self.sampler == "grid":
            size = math.prod(len(grid_values(entry)) for entry in ranges) + len(self.start)
            return min(given or size, size, MAX_TRIALS)
        return given or (1 if not ranges else _SMOKE_TRIALS if self.file.preset == "smoke" else _DEFAULT_TRIALS)

    def identity(self) -> dict[str, Any]:
        """All that must stay the same for trials to be comparable."""
        search = self.file.search.model_dump(include={"seed", "prune", "cost"}) | {
            "sampler": self.sampler,
            "metric": self.metric,
        }
        return (
            {"method": self.file.method, **self.task.identity()}
            | ({"code": digest(self.code)} if self.code else {})
            | {
                f"params.{name}": entry
                for name, entry in written(self.space).items()
                if not (name == ROUNDS and self.rounds)
            }
            | {f"search.{name}": value for name, value in search.items()}
        )

    def model(self, params: dict[str, Value], state: Any) -> Model:
        return self.task.model(self.file.method, params, state)


def read_settings(path: str | PathLike[str], trials: int | None = None) -> Settings:
    file, document = read_sweep_file(Path(path))
    if trials is not None:
        if not 1 <= trials <= MAX_TRIALS:
            raise InputError(f"The number of trials is {trials}, but must be from 1 to {MAX_TRIALS:,}.")
        file = file.model_copy(update={"search": file.search.model_copy(update={"trials": trials})})
    if ":" in file.method:
        look_beside(Path(path))
    return settle(file, document)


def settle(file: SweepFile, document: Document) -> Settings:
    try:
        method = find_method(file.method)
    except InputError as error:
        raise document.error(("method",), str(error)) from None
    if file.data.kind not in method.kinds:
        kinds = " or ".join(method.kinds)
        raise document.error(("data", "kind"), f"{file.method} takes {kinds}, not {file.data.kind}. Set data.kind.")
    if file.search.metric not in (None, *method.metrics):
        advice = suggestion(str(file.search.metric), method.metrics)
        raise document.error(("search", "metric"), f"{file.method} has no metric '{file.search.metric}'. {advice}")
    presets = presets_of(file.method, method)
    if file.preset not in presets:
        raise document.error(("preset",), f"there is no preset '{file.preset}'. {suggestion(file.preset, presets)}")
    preset = read_space(method, {k: v for k, v in presets[file.preset].items() if k != START}, document, ("preset",))
    own = read_space(method, file.params, document, ("params",))
    start = [read_space(method, point, document, ("search", "start", at)) for at, point in enumerate(file.search.start)]
    for name in method.params_type.model_fields.keys() - (published_values(method) | preset | own).keys():
        raise document.error(("params",), f"'params.{name}' has no default. Give it a value or a range.")
    return Settings(
        file, document, method, preset, own, start, [published_values(method), *presets[file.preset].get(START, ())]
    )


def open_task(file: SweepFile, watch: Watcher) -> Task:
    data = with_local_paths(file.data)
    if isinstance(data, FleetSpec):
        from aerotune.platform.tasks.indicator import IndicatorTask

        return IndicatorTask.open(data, file.split, watch)
    return ClassificationTask.open(data, file.split)


def open_sweep(path: str | PathLike[str], trials: int | None = None, watch: Watcher = ignore) -> Sweep:
    settings = read_settings(path, trials)
    return sweep_on(settings, open_task(settings.file, watch))


def _earlier_winner(settings: Settings) -> Ancestor | None:
    file, home = settings.file, Home.current()
    # Once this sweep has begun, it no longer needs the earlier one.
    if not file.search.start_from or (file.search.start_from not in home.sweeps() and file.name in home.sweeps()):
        return None
    try:
        with Record.of(file.search.start_from, home) as record:
            best = winner(record.trials())
            return Ancestor(best.params, seen_by(provenance_of(record))) if best else None
    except InputError as error:
        raise settings.document.error(("search", "start_from"), str(error)) from None


def sweep_on(settings: Settings, task: Task, ancestor: Ancestor | None = None) -> Sweep:
    file, document, method, problem = settings.file, settings.document, settings.method, task.problem
    for name in settings.own.keys() & set(method.unused(problem)):
        raise document.error(
            ("params", name), f"'params.{name}' has no effect on this method with {problem.kind}. Remove it."
        )
    space = fit_to_data(method, settings.preset, settings.own, problem)
    task.require_length(samples_needed(method, corner(method, space, problem, max), problem))

    ranges = searched(space)
    for at, point in enumerate(settings.start):
        for name, value in point.items():
            if isinstance(value, Range) or not (value in ranges[name] if name in ranges else value == space.get(name)):
                allowed = written(space).get(name)
                raise document.error(
                    ("search", "start", at, name),
                    f"this starting value of '{name}' is not one that 'params' allows ({allowed}). Change either.",
                )

    def allowed_part(point: dict[str, Any]) -> dict[str, Value]:
        return {name: value for name, value in point.items() if name in ranges and value in ranges[name]}

    # The ancestor's, the paper's and the preset's values are tried too, wherever the space allows them.
    ancestor = ancestor or _earlier_winner(settings)
    points = [*([ancestor.params] if ancestor else []), *map(fixed, settings.start), *settings.suggested]
    start = list({repr(point): point for point in map(allowed_part, points) if point}.values())
    if ancestor and ancestor.state:
        first = fixed(space) | allowed_part(ancestor.params)
        if all(first.get(name) == value for name, value in ancestor.params.items() if name != ROUNDS):
            # Once from its weights, and once afresh.
            start = start[:1] + start
        else:
            ancestor = replace(ancestor, state=None)
    if file.resources.workers_per_fit > 1 and not isinstance(method, LightningMethod):
        raise document.error(
            ("resources", "workers_per_fit"), "only your own LightningModule can train on several workers. Remove this."
        )
    return Sweep(file, method, space, start, task, file.name, document.path.resolve(), ancestor)
