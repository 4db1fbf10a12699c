"""Progress on standard error: a live bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

from aerotune.platform.progress import Progress, Watcher

_SECONDS_BETWEEN_LINES = 5


def _figures(progress: Progress) -> str:
    parts = [f"{progress.done}/{progress.total}"] if progress.total else []
    if progress.best is not None:
        parts.append(f"best {progress.metric} {progress.best:.4f}")
    if progress.seconds_left is not None:
        parts.append(f"about {timedelta(seconds=round(progress.seconds_left))} left")
    return ", ".join(parts)


@cache
def _warn_once(warning: str | None) -> None:
    if warning:
        print(warning, file=sys.stderr, flush=True)


def _plain_lines() -> Watcher:
    last_time, last_stage = 0.0, ("", "")

    def show(progress: Progress) -> None:
        nonlocal last_time, last_stage
        _warn_once(progress.warning)
        stage = progress.name, progress.activity
        if stage != last_stage or time.monotonic() - last_time >= _SECONDS_BETWEEN_LINES:
            last_time, last_stage = time.monotonic(), stage
            print(f"{progress.name}: {progress.activity} {_figures(progress)}".rstrip(), file=sys.stderr, flush=True)

    return show


@contextmanager
def progress_display() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield _plain_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    texts = [bars.TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[figures]}")]
    columns = (bars.SpinnerColumn(), texts[0], bars.BarColumn(20), texts[1])
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("reading", total=None, figures="")

        def show(progress: Progress) -> None:
            _warn_once(progress.warning)
            title = f"{progress.name}: {progress.activity}"
            bar.update(
                task,
                description=title,
                completed=progress.done,
                total=progress.total or None,
                figures=_figures(progress),
            )

        yield show
