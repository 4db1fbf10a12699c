"""Draws exhibits. Users' labels are plain text here, never TeX."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from aerotune.trainables.exhibits import Bars, Exhibit, Parallel, Plot, Table

_LONGEST_LABEL, _MOST_LEGEND_ENTRIES = 44, 12
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}..."


def _bars(axes: Axes, bars: Bars) -> None:
    axes.barh(range(len(bars.names)), bars.values, xerr=bars.errors, tick_label=[*map(_short, bars.names)])
    axes.set_xlabel(bars.label)
    axes.invert_yaxis()


def _plot(axes: Axes, plot: Plot) -> None:
    drawn = []
    for series in plot.series:
        style: Any = (
            {"fmt": "o", "markersize": 3, "alpha": 0.7} if series.points or len(series.x) == 1 else {"linewidth": 1.3}
        )
        drawn.append(axes.errorbar(series.x, series.y, series.errors, **style))
    if plot.band:
        axes.axhspan(*plot.band, color="tab:green", alpha=0.08)
    if 1 < len(drawn) <= _MOST_LEGEND_ENTRIES:
        axes.legend(drawn, [_short(series.name) for series in plot.series], fontsize=7, framealpha=0.6)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)


def _parallel(axes: Axes, plot: Parallel) -> None:
    names, heights, labels = zip(*plot.axes, strict=True)
    # A little jitter keeps lines through the same choice apart.
    lines = np.array(heights).T + np.random.default_rng(0).uniform(-0.012, 0.012, (len(plot.colours), 1))
    # With a lone axis there would be nothing to join.
    places = np.arange(len(names)) if len(names) > 1 else np.array([-0.2, 0.2])
    segments = [np.column_stack(np.broadcast_arrays(places, line)) for line in lines]
    drawn = LineCollection(segments, array=np.array(plot.colours), linewidths=1, alpha=0.7)
    axes.add_collection(drawn)
    for place, own in enumerate(labels):
        axes.axvline(place, color="grey", linewidth=0.8)
        for height, label in zip(np.linspace(0, 1, len(own)), own, strict=True):
            axes.text(
                place + 0.03,
                height,
                _short(label),
                fontsize=7,
                va="center",
                bbox={"fc": "white", "ec": "none", "alpha": 0.75, "pad": 1},
            )
    axes.set_xticks(range(len(names)), names, rotation=20, ha="right")
    axes.set(yticks=[], xlim=(-0.3, len(names) - 0.4), ylim=(-0.06, 1.06))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.figure.colorbar(drawn, ax=axes, label=plot.label)


def png(exhibit: Plot | Bars | Parallel) -> bytes:
    size = (
        (5.6, 1.1 + 0.25 * len(exhibit.names))
        if isinstance(exhibit, Bars)
        else (5.6, 3.4)
        if isinstance(exhibit, Plot)
        else (11.4, 4)
    )
    draw: Any = {Bars: _bars, Plot: _plot, Parallel: _parallel}[type(exhibit)]
    # A label in a script that the font lacks is drawn as boxes, which is no reason to warn.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure, image = Figure(size, dpi=130, layout="constrained"), io.BytesIO()
        figure.suptitle(exhibit.title[: 2 * _LONGEST_LABEL], fontsize=10)
        draw(figure.subplots(), exhibit)
        figure.savefig(image, format="png")
    return image.getvalue()


def save(exhibit: Exhibit, folder: Path) -> Path:
    """As a PNG or a CSV file, named after its title."""
    stem = re.sub(r"\W+", "-", exhibit.title.casefold()).strip("-")[:80]
    if not isinstance(exhibit, Table):
        (folder / f"{stem}.png").write_bytes(png(exhibit))
        return folder / f"{stem}.png"
    import pandas as pd

    from aerotune.platform.output import write_table

    write_table(pd.DataFrame(exhibit.rows[1:], columns=exhibit.rows[0]), folder / f"{stem}.csv")
    return folder / f"{stem}.csv"
