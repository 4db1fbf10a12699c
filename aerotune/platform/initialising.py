"""`aerotune init`: a short, commented sweep file that fits the data."""

import os
import re
import sys
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from aerotune.cluster.user_code import look_beside
from aerotune.data.text import is_url
from aerotune.errors import InputError
from aerotune.platform.guessing import Guesses, guess_fleet, guess_recordings
from aerotune.platform.progress import ignore
from aerotune.platform.remote import local
from aerotune.platform.sweep import open_task, read_settings, sweep_on
from aerotune.platform.tasks.classification import ClassificationTask
from aerotune.trainables.catalogue import find_method

_LONGEST_PRESET_WINDOW, _SHORTEST_WINDOW = 8192, 32


def _lines(title: str, guesses: Guesses) -> list[str]:
    lines = [f"{title}:"]
    for key, (value, comment) in guesses.items():
        text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=sys.maxsize).strip()[1:-1]
        note = " ".join("".join(filter(str.isprintable, comment)).split())
        lines.append(f"  # {key}: {note}" if value is None else f"  {key}: {text}" + (f"  # {note}" if note else ""))
    return lines


def init(method: str, data: str | PathLike[str], output: str | PathLike[str] | None = None) -> dict[str, Any]:
    """Inspect `data`, write a sweep file for it, and check that file. An existing file is never overwritten."""
    if ":" in method:
        look_beside(Path(output or "sweep.yaml"))
    found, path = find_method(method), local(data).absolute()
    if not path.exists():
        raise InputError(f"{data} does not exist. Correct the path.")
    # A folder around one whole data set stands for that file.
    inside = [each for each in path.iterdir() if each.name[0] != "."] if path.is_dir() and not is_url(data) else []
    if len(only := [each for each in inside if each.suffix == ".npz"] or inside) == 1 and only[0].is_file():
        data, path = Path(data) / only[0].name, only[0]
    stem = path.resolve().parent.name if path.stem.casefold() == "manifest" else path.resolve().stem
    name = re.sub(r"\W+", "-", Path(output).stem if output else stem)[:60].strip("-") or "sweep"
    file = Path(output or f"{name}.yaml")
    if file.exists():
        raise InputError(f"{file} already exists. Choose another name with -o.")
    guesses = guess_fleet(path) if "cycles" in found.kinds else guess_recordings(path)
    place = str(data) if is_url(data) or Path(data).is_absolute() else os.path.relpath(path, file.absolute().parent)
    sections: dict[str, Guesses] = {"data": {"path": (place, "relative to this file"), **guesses}}
    if "cycles" in found.kinds and not guesses["group"][0]:
        sections["split"] = {"by": ("time", "with no group, test on the latest cycles")}

    def write() -> None:
        head = [f"name: {name}", f"method: {method}", "preset: default  # or paper, or smoke for a quick try"]
        body = [line for title, own in sections.items() for line in _lines(title, own)]
        file.write_text("\n".join([*head, *body, "search:", "  trials: 32", ""]), "utf-8")

    file.parent.mkdir(parents=True, exist_ok=True)
    write()
    try:
        settings = read_settings(file)
        task = open_task(settings.file, ignore)
        if isinstance(task, ClassificationTask) and "window" in settings.preset and task.problem.kind == "signals":
            shortest = max(_SHORTEST_WINDOW, int(task.population.lengths_at(task.problem.sample_rate).min()))
            if shortest < _LONGEST_PRESET_WINDOW:
                windows = sorted({max(_SHORTEST_WINDOW, shortest // parts) for parts in (1, 2, 4, 8)})
                sections["params"] = {
                    "window": ({"choice": windows}, "the shortest recording is too short for the preset's windows")
                }
                write()
        sweep_on(read_settings(file), task)
    except InputError as error:
        raise InputError(f"Wrote {file}, but it needs an edit before it runs. {error}") from None
    return {"file": str(file), "name": name, "text": file.read_text("utf-8")}
