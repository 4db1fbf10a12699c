"""Labelled recordings and their split."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from aerotune.arrays import Floats, Ints, State
from aerotune.data.dataset import Dataset, open_recordings, require_classes, survey
from aerotune.data.recordings import BLOCK_BYTES, JOINED_BLOCK_BYTES, Block, Recordings
from aerotune.data.spec import DataSpec, SplitSpec
from aerotune.data.splits import make_split
from aerotune.data.text import spelling_key
from aerotune.data.time_split import cut_by_time
from aerotune.errors import AerotuneError, InputError, listed
from aerotune.hashing import digest
from aerotune.platform.tasks.base import Part, Scored, Task
from aerotune.platform.tasks.scoring_job import Predict
from aerotune.trainables.classifier_model import ClassifierModel
from aerotune.trainables.contract import Development, Problem
from aerotune.trainables.exhibits import Exhibit
from aerotune.trainables.model import Model
from aerotune.trainables.recipes import Failure, Recipe
from aerotune.trainables.scoring.metrics import METRICS, all_metrics

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient

_SMALLEST_CHUNK_BYTES = 4 * 2**20
_RECORDINGS_IN_A_CHUNK = 512


@dataclass(frozen=True)
class Chunk:
    """Some recordings that one job handles."""

    rows: Ints
    source: Recipe
    read: Callable[[], list[Block]]


@dataclass(frozen=True)
class ClassificationTask(Task):
    population: Dataset

    interval_metrics = tuple(METRICS)

    @classmethod
    def open(cls, data: DataSpec, split: SplitSpec) -> "ClassificationTask":
        recordings = open_recordings(data)
        dataset = survey(data, cut_by_time(recordings, data, split) if split.by == "time" else recordings)
        require_classes(dataset)
        return cls(dataset, make_split(dataset, split), split.by == "time")

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.population, self.split.development)

    @property
    def fingerprint(self) -> str:
        return self.population.fingerprint

    def identity(self) -> Mapping[str, Any]:
        settings = {f"data.{name}": getattr(self.problem, name) for name in ("kind", "normal", "fault_orders")}
        return {**super().identity(), **settings}

    def require_length(self, needed: int) -> None:
        require_length(self.population, self.problem, needed)

    @cached_property
    def development_chunks(self) -> list[Chunk]:
        return self._chunks(self.split.development)

    def _chunks(self, rows: Ints) -> list[Chunk]:
        """A few chunks for small data, and chunks of bounded size for large, whatever the machine."""
        dataset, rate = self.population, self.problem.sample_rate
        sizes = 4 * self.problem.channels * dataset.lengths[rows]
        # Dense compression draws its matrix for each chunk, which costs as much as applying it to many recordings.
        largest = np.clip(_RECORDINGS_IN_A_CHUNK * np.median(sizes), BLOCK_BYTES, JOINED_BLOCK_BYTES)
        target = int(np.clip(sizes.sum() // 4 + 1, _SMALLEST_CHUNK_BYTES, largest))

        def chunk(own: Ints) -> Chunk:
            return Chunk(own, Recipe(digest(dataset.content(own), rate)), lambda: list(dataset.blocks(own, rate)))

        return [chunk(own) for own in np.split(rows, np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // target)) + 1)]

    def sample(self) -> tuple[list[Block], Ints]:
        rows = np.random.default_rng(0).permutation(self.split.partitions[0].train)
        sizes = 4 * self.problem.channels * self.population.lengths[rows]
        rows = np.sort(rows[np.cumsum(sizes) - sizes < 4 * BLOCK_BYTES])
        return list(self.population.blocks(rows, self.problem.sample_rate)), self.population.labels[rows]

    def provide(self, pool: "PoolClient") -> None:
        for chunk in self.development_chunks:
            pool.provide(chunk.source, chunk.read)

    def development(self, seed: int, metric: str) -> Development:
        rows, dataset = self.split.development, self.population
        ranges = tuple(dataset.signal_range(part.train) for part in self.split.partitions)
        # Renumbered, so that no trace of the test groups is left.
        groups = np.unique(self.split.groups[rows], return_inverse=True)[1]
        chunks = tuple(chunk.source for chunk in self.development_chunks)
        source = Recipe(digest(self.fingerprint, self.split_fingerprint, groups.tolist(), self.problem, seed))
        grouped, partitions = bool(dataset.group_columns), self.split.within_development()
        return Development(
            self.problem, dataset.labels[rows], groups, grouped, partitions, ranges, chunks, source, seed, metric
        )

    def model(self, method: str, params: dict[str, Any], state: State) -> Model:
        return ClassifierModel(method, params, self.problem, self.population.spec.reading(), self.partitions, state)

    def predict(self, pool: "PoolClient", model: Model, part: Part) -> Scored:
        chunks, models = (
            self.development_chunks,
            [(model.only(at), each.validation) for at, each in enumerate(self.split.partitions)],
        )
        if part == "test":
            chunks, models = self._chunks(self.split.test), [(model, self.split.test)]
        jobs, rows = [], []
        for chunk in chunks:
            pool.provide(chunk.source, chunk.read)
            for own, wanted in models:
                if len(picks := np.flatnonzero(np.isin(chunk.rows, wanted))):
                    jobs.append(Predict(own, chunk.source, picks))
                    rows.append(chunk.rows[picks])
        results = pool.run(jobs)
        if failure := next((result for result in results if isinstance(result, Failure)), None):
            raise AerotuneError(f"The {model.method_name} model could not be scored: {failure.message}")
        windows = Scored(
            np.concatenate([own[result.owners] for own, result in zip(rows, results, strict=True)]),
            np.concatenate([result.window_probabilities for result in results]),
        )
        return Scored(np.concatenate(rows), np.concatenate([result.probabilities for result in results]), windows)

    def outputs(self, model: Model, rows: Ints) -> Floats:
        dataset, every = self.population, self.population.rows
        if model.reading.kind != dataset.spec.kind:
            raise InputError(f"It takes {model.reading.kind}, not {dataset.spec.kind}.")
        if tuple(model.reading.channels) != dataset.spec.channels:
            if self.by_time:
                raise InputError("It reads other channels, and the split is by time.")
            every = open_recordings(dataset.spec.model_copy(update={"channels": model.reading.channels}))
        known = {"sample_rate": dataset.rates, "rpm": dataset.rpm}
        columns = every.columns | {name: [*map(str, values)] for name, values in known.items() if values is not None}
        columns = {name: [values[row] for row in rows] for name, values in columns.items()}
        ids = [every.ids[row] for row in rows]
        parts = list(
            model.tables(
                Recordings(
                    every.source, ids, columns, lambda at: every.read(rows[at]), place=lambda at: every.place(rows[at])
                )
            )
        )
        theirs = {
            spelling_key(name): np.concatenate([part[f"p_{name}"] for part in parts]) for name in model.problem.classes
        }
        ours = [theirs.pop(spelling_key(name), np.zeros(len(rows))) for name in dataset.classes]
        # A last column for the classes that the model knows and this data lacks, so that naming one is a mistake.
        return np.column_stack([*ours, np.max([np.zeros(len(rows)), *theirs.values()], axis=0)])

    def truth(self, rows: Ints) -> dict[str, Any]:
        return {"labels": self.population.labels[rows]}

    def exhibits(self, scored: Scored) -> Iterator[Exhibit]:
        from aerotune.trainables.scoring.curves import classification_exhibits

        yield from classification_exhibits(self.population.labels[scored.rows], scored.outputs, self.population.classes)

    def trivial(self, part: Part) -> Scored:
        """Always the commonest class outside test."""
        known, rows = self.population.labels[self.split.development], self.rows_of(part)
        shares = np.bincount(known, minlength=len(self.population.classes)) / len(known)
        return Scored(rows, np.tile(shares, (len(rows), 1)))

    def scores(self, scored: Scored) -> dict[str, float]:
        """Metrics per recording, with per-window figures beside them."""
        labels, normal = self.population.labels[scored.rows], self.problem.normal
        scores = all_metrics(labels, scored.outputs, self.population.classes)
        if (labels == normal).any():
            scores["false_alarm_rate"] = float(np.mean(scored.outputs[labels == normal].argmax(axis=1) != normal))
        if windows := scored.windows:
            scores |= {
                f"window_{name}": self.score(name, windows.rows, windows.outputs)
                for name in ("balanced_accuracy", "accuracy")
            }
        return scores

    def score(self, metric: str, rows: Ints, outputs: Floats) -> float:
        return METRICS[metric](self.population.labels[rows], outputs)

    def group_metric(self, metric: str) -> str:
        # One group may hold one class, which leaves nothing to rank or to confuse it with.
        return metric if metric == "accuracy" else "balanced_accuracy"

    def describe(self) -> dict[str, Any]:
        shape = {key: getattr(self.problem, key) for key in ("kind", "channels", "length", "sample_rate")}
        return {"recordings": len(self.population)} | shape

    def remarks(self) -> Iterator[str]:
        if len(rates := self.problem.sample_rates) > 1:
            yield f"Sample rates differ ({listed(f'{rate:g}' for rate in rates)}), so all are brought to the lowest."
        dataset, rows = self.population, self.split.development
        if copies := len(dataset) - len(set(dataset.hashes)):
            yield f"{copies} recordings are copies of others. Each is kept in the same split as its original."
        unit, known = "channel" if self.problem.kind == "signals" else "feature", dataset.ranges[rows]
        for channel in range(self.problem.channels):
            low, high = known[:, :, channel].T
            if low.min() == high.max():
                yield f"The {unit} {channel} is constant. Leave it out with data.channels."
            elif (
                len(np.unique(np.column_stack([low, high, dataset.labels[rows]]), axis=0))
                == len(dataset.classes)
                < len(rows) / 2
            ):
                yield (
                    f"The {unit} {channel} is the label in disguise, so any score is worthless. "
                    "Leave it out with data.channels."
                )
        tested = set(self.population.labels[self.split.test].tolist())
        if absent := [name for label, name in enumerate(self.population.classes) if label not in tested]:
            yield f"The test set has no recording of: {listed(absent)}. Its scores leave those classes out."


def problem_of(dataset: Dataset, rows: Ints) -> Problem:
    rates = () if dataset.rates is None else tuple(np.unique(dataset.rates[rows]).tolist())
    length = int(np.median(dataset.lengths_at(min(rates, default=None))[rows]))
    spec, channels = dataset.spec, dataset.ranges.shape[2]
    return Problem(spec.kind, dataset.classes, dataset.normal_class(rows), channels, length, rates, spec.fault_orders)


def require_length(dataset: Dataset, problem: Problem, needed: int) -> None:
    lengths = dataset.lengths_at(problem.sample_rate)
    if lengths.min() < needed:
        raise InputError(
            f"{dataset.rows.place(int(lengths.argmin()))} has {lengths.min()} samples, shorter than a window "
            f"of {needed} ({np.sum(lengths < needed)} of {len(lengths)} recordings are). Remove such recordings, "
            f"or set a window of at most {lengths.min()} under params."
        )
