"""Commands that prepare, run and inspect sweeps."""

import json
from pathlib import Path
from typing import Annotated

import typer

import aerotune
from aerotune.cli import summaries
from aerotune.cli.common import (
    Address,
    AnyName,
    Detach,
    DryRun,
    File,
    Host,
    Json,
    Name,
    Output,
    Port,
    Trials,
    show,
    show_table,
)
from aerotune.cli.display import progress_display
from aerotune.cluster.jobs import is_jobs_address, submit

commands = typer.Typer()


@commands.command()
def demo(
    method: Annotated[str, typer.Argument(metavar="[METHOD]", help="rwi-lstm, bilstm or rdae.")] = "rwi-lstm",
    trials: Trials = None,
    as_json: Json = False,
) -> None:
    """Simulate data, sweep, promote the winner and predict."""
    with progress_display() as watch:
        result = aerotune.demo(method, trials=trials, watch=watch)
    show(result, as_json, summaries.demo)


@commands.command()
def init(
    method: Annotated[
        str, typer.Argument(metavar="METHOD", help="rwi-lstm, bilstm, rdae, a baseline, or module:Class.")
    ],
    data: Annotated[str, typer.Option(help="A folder, a manifest, a table or a file of arrays, by path or URL.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: named after the data.")] = None,
    as_json: Json = False,
) -> None:
    """Inspect data, and write a commented sweep file that fits it."""
    show(aerotune.init(method, data, output), as_json, summaries.init)


@commands.command()
def schema() -> None:
    """Print the sweep file's JSON Schema."""
    print(json.dumps(aerotune.schema(), indent=1))


@commands.command()
def check(file: File, as_json: Json = False) -> None:
    """Validate a sweep file and its data, and show the split and the search space."""
    with progress_display() as watch:
        result = aerotune.check(file, watch=watch)
    show(result, as_json, summaries.check)


@commands.command()
def features(file: File, output: Output = None, as_json: Json = False) -> None:
    """Write the extracted features as a table."""
    with progress_display() as watch:
        table = aerotune.features(file, output, watch=watch)
    show_table(table, output, as_json)


@commands.command()
def run(
    file: File, trials: Trials = None, address: Address = None, detach: Detach = False, as_json: Json = False
) -> None:
    """Start, resume or extend a sweep."""
    if detach or is_jobs_address(address):
        from aerotune.platform.sweep import read_settings

        read_settings(file, trials)
        arguments = ["run", f"./{file.name}", *(["--trials", str(trials)] if trials else [])]
        result = submit(arguments, file.parent, address=address, detach=detach)
    else:
        with progress_display() as watch:
            result = aerotune.run(file, trials, address=address, watch=watch)
    show(result, as_json, summaries.job if detach else summaries.run)


@commands.command()
def status(name: AnyName = None, as_json: Json = False) -> None:
    """Show how far sweeps have come."""
    show(aerotune.status(name), as_json, summaries.status)


@commands.command()
def stop(name: Name, as_json: Json = False) -> None:
    """Stop a running sweep. Running its file again resumes it."""
    show(aerotune.stop(name), as_json, summaries.stop)


@commands.command()
def clean(name: AnyName = None, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Free the disk that finished sweeps no longer need."""
    show(aerotune.clean(name, dry_run=dry_run), as_json, summaries.clean)


@commands.command()
def report(
    name: Name,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: beside the sweep's record.")] = None,
    as_json: Json = False,
) -> None:
    """Write a sweep's report as one HTML page."""
    show(aerotune.report(name, output), as_json, summaries.report)


@commands.command()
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
    show(result, as_json, summaries.compare)


@commands.command()
def ui(port: Port = 5000, host: Host = "127.0.0.1") -> None:
    """Serve the MLflow UI on the sweeps and models."""
    aerotune.ui(port, host, announce=typer.echo)
