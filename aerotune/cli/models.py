"""Commands that promote and use registered models."""

from pathlib import Path
from typing import Annotated

import typer

import aerotune
from aerotune.cli import summaries
from aerotune.cli.common import (
    Address,
    DryRun,
    File,
    Host,
    Json,
    Model,
    ModelUri,
    Name,
    Output,
    Port,
    Reason,
    Trials,
    show,
    show_table,
)
from aerotune.cli.display import progress_display

commands = typer.Typer()


@commands.command()
def promote(
    name: Name,
    model: Annotated[str | None, typer.Option(help="The registered model. Default: the sweep's name.")] = None,
    trial: Annotated[int | None, typer.Option(help="This trial, in place of the winner.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="The best trial of the Pareto front within this cost.")] = None,
    data: Annotated[Path | None, typer.Option(help="Where the sweep's data is now, if it has moved.")] = None,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Skip the gate. Needs --reason.")] = False,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Register a sweep's winner, and make it the champion if it is better. A refusal exits 3."""
    result = aerotune.promote(
        name, model=model, trial=trial, max_cost=max_cost, data=data, dry_run=dry_run, force=force, reason=reason
    )
    show(result, as_json, summaries.promote)


@commands.command()
def rollback(
    model: Model,
    to: Annotated[int | None, typer.Option(help="An earlier champion's version. Default: the last.")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Make the previous champion the champion again."""
    show(aerotune.rollback(model, to=to, reason=reason), as_json, summaries.rollback)


@commands.command()
def history(
    model: Model,
    verify: Annotated[
        bool, typer.Option("--verify", help="Recompute each verdict from the stored predictions.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show who moved a model's champion, when and why."""
    result = aerotune.history(model, verify=verify)
    show(result, as_json, summaries.history)
    if not all(entry.get("verified", True) for entry in result["entries"]):
        raise typer.Exit(1)


@commands.command()
def predict(
    model_uri: ModelUri,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file, a folder or a manifest, by path or URL.")],
    output: Output = None,
    sample_rate: Annotated[float | None, typer.Option(help="Of all the recordings, in samples per second.")] = None,
    rpm: Annotated[float | None, typer.Option(help="The shaft speed of all the recordings.")] = None,
    as_json: Json = False,
) -> None:
    """Predict with a registered model."""
    with progress_display() as watch:
        table = aerotune.predict(model_uri, data, output, sample_rate=sample_rate, rpm=rpm, watch=watch)
    show_table(table, output, as_json)


@commands.command()
def serve(
    model_uri: ModelUri,
    port: Port = 5001,
    host: Host = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
) -> None:
    """Serve a registered model over MLflow's REST protocol."""
    aerotune.serve(model_uri, port, host, workers=workers, announce=typer.echo)


@commands.command()
def refresh(
    file: File,
    trials: Trials = None,
    promote: Annotated[bool, typer.Option(help="With --no-promote, stop at `challenger`.")] = True,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """For schedulers: on new data, search again and promote if better."""
    with progress_display() as watch:
        result = aerotune.refresh(file, trials, promote=promote, address=address, watch=watch)
    show(result, as_json, summaries.refresh)
