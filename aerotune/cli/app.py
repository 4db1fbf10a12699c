"""The `aerotune` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import io
import json
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

import aerotune
from aerotune.cli import clusters, models, summaries, sweeps
from aerotune.errors import AerotuneError, StoppedError

app = typer.Typer(help=aerotune.__doc__, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(sweeps.commands)
app.add_typer(models.commands)
app.add_typer(clusters.commands, name="cluster")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"aerotune {aerotune.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    """Libraries' warnings speak to their own programmers, so only aerotune's are shown."""
    if category.__module__.startswith("aerotune"):
        print(summaries.printable(f"Warning: {message}"), file=sys.stderr)


def main() -> None:
    # A shell starts background jobs with SIGINT ignored, and a scheduler sends SIGTERM.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = _show_warning
    try:
        app(prog_name="aerotune")
    except (AerotuneError, OSError) as error:
        code = error.exit_code if isinstance(error, AerotuneError) else 1
        print(summaries.printable(f"{'Error: ' if code < 3 else ''}{error}"), file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps(getattr(error, "result", {}) | {"error": str(error), "exit_code": code}))
        sys.exit(code)
    except SystemExit as exit:
        if exit.code == StoppedError.exit_code:
            print("Stopped. Finished work is kept: the same command goes on from here.", file=sys.stderr)
        raise
