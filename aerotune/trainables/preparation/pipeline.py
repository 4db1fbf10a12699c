"""A whole preparation: fitted on a partition's training recordings, and applied alike to all others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aerotune.arrays import Floats, Ints, State
from aerotune.data.recordings import Block, joined
from aerotune.trainables.contract import Development
from aerotune.trainables.learners.base import Shape
from aerotune.trainables.preparation.cleaning import OutlierRule, screen
from aerotune.trainables.preparation.extractors import AsGiven, Extractor, SignalRange
from aerotune.trainables.preparation.scaling import Scaling, fit_scaler, scale
from aerotune.trainables.preparation.series import Runs, Series
from aerotune.trainables.recipes import Recipe, recipe


@dataclass(frozen=True)
class Prepared:
    train: Runs
    labels: Ints  # of the training runs
    validation: Runs
    shape: Shape
    state: State  # what was fitted, which a model needs to prepare new recordings
    outlier_share: float


@dataclass(frozen=True)
class Preparation:
    """Extractors' features are joined, so they must cut the same windows."""

    extractors: tuple[Extractor, ...] = (AsGiven(),)
    scaling: Scaling = "standard"
    # Windows in an example: at most as many as the median training recording has, and by default all.
    sequence_length: int | None = None
    sequence_overlap: float = 0
    channels_as_rows: bool = False
    denoise: bool = False
    outliers: OutlierRule | None = None
    gap_screen: bool = False

    @property
    def samples_needed(self) -> int:
        return max(extractor.samples_needed for extractor in self.extractors)

    @property
    def joins_blocks(self) -> bool:
        return any(extractor.joins_blocks for extractor in self.extractors)

    def recipe(self, data: Development, partition: int) -> Recipe:
        """The recipe for a partition's `Prepared`. Features are shared with every preparation that has them."""
        signal_range = data.signal_ranges[partition]
        features = (
            recipe(
                _extract,
                each,
                signal_range if each.scales_signal else (),
                self.joins_blocks,
                needs=(chunk,),
                keep=each.keep,
            )
            for chunk in data.chunks
            for each in self.extractors
        )
        return recipe(_prepare, self, partition, needs=(data.source, *features))

    def features(self, blocks: Iterable[Block], signal_range: SignalRange) -> Series:
        """The unscaled features of raw recordings."""
        blocks = joined(blocks) if self.joins_blocks else blocks
        return self.series([extractor(block, signal_range) for extractor in self.extractors] for block in blocks)

    def signal_range(self, state: State) -> SignalRange:
        """The fitted range of the raw signal, if any extractor uses it."""
        return tuple(map(tuple, state["signal_range"])) if any(each.scales_signal for each in self.extractors) else ()

    def series(self, extracted: Iterable[Sequence[Floats]]) -> Series:
        def side_by_side(parts: Sequence[Floats]) -> Floats:
            features = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=3)
            if not self.denoise:
                return features
            from aerotune.signals.denoising import denoise

            return denoise(features, axis=2)

        return Series.of(map(side_by_side, extracted), self.channels_as_rows)

    def arranged(self, series: Series, state: State) -> Runs:
        steps = int(state["shape"][0])
        scaled = replace(series, rows=scale(series.rows, state["scaler"], self.scaling))
        return scaled.runs(steps, max(1, round(steps * (1 - self.sequence_overlap))))


def _extract(extractor: Extractor, signal_range: SignalRange, join: bool, blocks: Iterable[Block]) -> State:
    blocks = joined(blocks) if join else blocks
    return {str(number): extractor(block, signal_range) for number, block in enumerate(blocks)}


def _by_block(features: Sequence[State], extractors: int) -> Iterator[list[Floats]]:
    for first in range(0, len(features), extractors):
        chunk = features[first : first + extractors]
        yield from ([part[str(block)] for part in chunk] for block in range(len(chunk[0])))


def _prepare(preparation: Preparation, partition: int, data: Development, *features: State) -> Prepared:
    rows = data.partitions[partition]
    series = preparation.series(_by_block(features, len(preparation.extractors)))
    train, validation = series.of_recordings(rows.train), series.of_recordings(rows.validation)
    del series
    typical, before = int(np.median(train.counts)), len(train.rows)
    steps = min(preparation.sequence_length or typical, typical)
    if preparation.outliers:
        kinds = data.labels + len(data.problem.classes) * data.groups * data.grouped
        train = preparation.outliers.remove(train, kinds, whole_series=steps == typical)
    shape = Shape(steps, train.rows.shape[1], len(data.problem.classes))
    state: State = {
        "signal_range": np.array(data.signal_ranges[partition], np.float32),
        "scaler": fit_scaler(train.rows, preparation.scaling),
        "shape": np.array([shape.steps, shape.features, shape.classes]),
    }
    examples = preparation.arranged(train, state)
    if preparation.gap_screen:
        screen(examples.x.reshape(-1, shape.features), shape.classes, data.seed)
    labels, removed = data.labels[examples.owners], 1 - len(train.rows) / before
    return Prepared(examples, labels, preparation.arranged(validation, state), shape, state, removed)
