"""The `aerotune` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import json
import signal
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import aerotune
from aerotune.cli import summaries
from aerotune.cli.display import progress_display
from aerotune.errors import AerotuneError

app = typer.Typer(help=aerotune.__doc__, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

File = Annotated[Path, typer.Argument(metavar="FILE", help="The sweep file.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The sweep's name.")]
ModelUri = Annotated[str, typer.Argument(metavar="MODEL_URI", help="Such as models:/bearings@champion.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Trials = Annotated[int | None, typer.Option(help="The number of trials in all, in place of the file's.")]
Address = Annotated[str | None, typer.Option(help="A Ray cluster to join. Default: RAY_ADDRESS, else this machine.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="A CSV, TSV or Parquet file. Default: print CSV.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(help="The port to listen on.")]

_INTERRUPTED = 130


def _show(result: Any, as_json: bool, summary: Callable[[Any], Iterable[str]]) -> None:
    print(json.dumps(result) if as_json else "\n".join(summary(result)))


def _show_table(table: Any, output: Path | None, as_json: bool) -> None:
    from aerotune.platform.output import as_csv

    if output:
        _show({"rows": len(table), "output": str(output)} | table.attrs, as_json, summaries.written)
    elif as_json:
        print(
            json.dumps(
                {"rows": len(table), "table": json.loads(table.to_json(orient="records", double_precision=15))}
                | table.attrs
            )
        )
    else:
        as_csv(table, sys.stdout)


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


@app.command()
def demo(
    method: Annotated[str, typer.Argument(metavar="[METHOD]")] = "rwi-lstm",
    trials: Trials = None,
    as_json: Json = False,
) -> None:
    """Simulate data, sweep, promote the winner and predict."""
    with progress_display() as watch:
        result = aerotune.demo(method, trials=trials, watch=watch)
    _show(result, as_json, summaries.demo)


@app.command()
def check(file: File, as_json: Json = False) -> None:
    """Validate a sweep file and its data, and show the split and the search space."""
    _show(aerotune.check(file), as_json, summaries.check)


@app.command()
def run(file: File, trials: Trials = None, address: Address = None, as_json: Json = False) -> None:
    """Start, resume or extend a sweep."""
    with progress_display() as watch:
        result = aerotune.run(file, trials, address=address, watch=watch)
    _show(result, as_json, summaries.run)


@app.command()
def compare(
    file: File,
    seeds: Annotated[int, typer.Option(help="How many times to repeat everything.")] = 3,
    trials: Annotated[int | None, typer.Option(help="Each method's budget, in place of the file's.")] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="Compare with this method only. Repeat it for more.")
    ] = None,
    ablations: Annotated[bool, typer.Option(help="Also change the winner's settings one at a time.")] = True,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Compare a method with its baselines and its ablations."""
    with progress_display() as watch:
        result = aerotune.compare(
            file, seeds, trials, baselines=baseline or None, ablations=ablations, address=address, watch=watch
        )
    _show(result, as_json, summaries.compare)


@app.command()
def features(file: File, output: Output = None, as_json: Json = False) -> None:
    """Write the extracted features as a table."""
    with progress_display() as watch:
        table = aerotune.features(file, output, watch=watch)
    _show_table(table, output, as_json)


@app.command()
def promote(name: Name, as_json: Json = False) -> None:
    """Register a sweep's winner, and make it the champion."""
    _show(aerotune.promote(name), as_json, summaries.promote)


@app.command()
def predict(
    model_uri: ModelUri,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A file, a folder or a manifest.")],
    output: Output = None,
    sample_rate: Annotated[float | None, typer.Option(help="Of all the recordings, in samples per second.")] = None,
    rpm: Annotated[float | None, typer.Option(help="The shaft speed of all the recordings.")] = None,
    as_json: Json = False,
) -> None:
    """Predict with a registered model."""
    with progress_display() as watch:
        table = aerotune.predict(model_uri, data, output, sample_rate=sample_rate, rpm=rpm, watch=watch)
    _show_table(table, output, as_json)


@app.command()
def ui(port: Port = 5000, host: Host = "127.0.0.1") -> None:
    """Open the MLflow UI on the sweeps and models."""
    aerotune.ui(port, host, announce=typer.echo)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="aerotune")
    except (AerotuneError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        code = error.exit_code if isinstance(error, AerotuneError) else 1
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error), "exit_code": code}))
        sys.exit(code)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            print("Stopped. Finished work is kept: the same command goes on from here.", file=sys.stderr)
        raise
