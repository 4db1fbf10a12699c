"""Draws exhibits. Users' labels are plain text here, never TeX."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from aerotune.trainables.exhibits import Bars, Exhibit, Plot, Table

_LONGEST_LABEL, _MOST_LEGEND_ENTRIES = 44, 12
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}..."


def png(exhibit: Plot | Bars) -> bytes:
    height = 3.4 if isinstance(exhibit, Plot) else 1.1 + 0.25 * len(exhibit.names)
    # A label in a script that the font lacks is drawn as boxes, which is no reason to warn.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure((5.6, height), dpi=130, layout="constrained")
        axes = figure.subplots()
        figure.suptitle(exhibit.title, wrap=True, fontsize=10)
        if isinstance(exhibit, Bars):
            places = range(len(exhibit.names))
            axes.barh(places, exhibit.values, xerr=exhibit.errors, tick_label=[*map(_short, exhibit.names)])
            axes.set_xlabel(exhibit.label)
            axes.invert_yaxis()
        else:
            drawn = []
            for series in exhibit.series:
                style = (
                    {"fmt": "o", "markersize": 3, "alpha": 0.7}
                    if series.points or len(series.x) == 1
                    else {"linewidth": 1.3}
                )
                drawn.append(axes.errorbar(series.x, series.y, series.errors, **style))
            if exhibit.band:
                axes.axhspan(*exhibit.band, color="tab:green", alpha=0.08)
            if 1 < len(drawn) <= _MOST_LEGEND_ENTRIES:
                axes.legend(drawn, [_short(series.name) for series in exhibit.series], fontsize=7, framealpha=0.6)
            axes.set(xlabel=exhibit.x_label, ylabel=exhibit.y_label)
        image = io.BytesIO()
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
