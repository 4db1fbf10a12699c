"""Layer 7: whether the classes form clusters, before and after preparation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.manifold import TSNE

from aerotune.arrays import Floats, Ints
from aerotune.data.recordings import Block
from aerotune.trainables.exhibits import Plot, Series
from aerotune.trainables.preparation.cleaning import gap_of
from aerotune.trainables.preparation.pipeline import Preparation
from aerotune.trainables.preparation.scaling import fit_scaler, scale

_EMBEDDED_ROWS, _FEWEST_ROWS = 800, 8


def _stages(preparation: Preparation, blocks: list[Block], labels: Ints) -> dict[str, tuple[Floats, Ints]]:
    """A table of scaled features with its labels, as extracted, and after denoising and outlier removal."""
    ends = np.concatenate([[block.values.min(axis=(0, 2)), block.values.max(axis=(0, 2))] for block in blocks])
    signal_range = tuple(ends.min(axis=0)), tuple(ends.max(axis=0))
    raw, prepared = (each.features(blocks, signal_range) for each in (replace(preparation, denoise=False), preparation))
    if preparation.outliers:
        prepared = preparation.outliers.remove(prepared, labels, whole_series=False)
    return {
        stage: (
            scale(series.rows, fit_scaler(series.rows, preparation.scaling), preparation.scaling),
            np.repeat(labels[series.owners], series.counts),
        )
        for stage, series in (("raw", raw), ("prepared", prepared))
    }


def cluster_plots(
    preparation: Preparation, blocks: list[Block], classes_of: Ints, classes: tuple[str, ...]
) -> Iterator[Plot]:
    curves = []
    for stage, (rows, labels) in _stages(preparation, blocks, classes_of).items():
        if len(rows) < _FEWEST_ROWS or not np.ptp(rows, axis=0).any():
            continue
        gap = gap_of(rows, len(classes), seed=0)
        curves.append(
            Series(f"{stage}: best k = {gap.best_k}", np.arange(1, len(gap.gaps) + 1), gap.gaps, errors=gap.errors)
        )
        sample = np.random.default_rng(0).permutation(len(rows))[:_EMBEDDED_ROWS]
        embedding = TSNE(perplexity=min(30, len(sample) / 4), init="random", random_state=0).fit_transform(rows[sample])
        series = [Series(name, *embedding[labels[sample] == label].T, True) for label, name in enumerate(classes)]  # type: ignore[call-arg]
        yield Plot(f"t-SNE of {stage} features", "", "", series)
    yield Plot(f"Gap statistic ({len(classes)} classes)", "clusters, k", "gap", curves)
