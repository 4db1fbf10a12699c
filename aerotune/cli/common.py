"""Options that several commands share, and the two ways to print a result."""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from aerotune.cli import summaries

File = Annotated[Path, typer.Argument(metavar="FILE", help="The sweep file.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The sweep's name.")]
AnyName = Annotated[str | None, typer.Argument(metavar="[NAME]", help="A sweep's name. Default: all sweeps.")]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="The registered model's name.")]
ModelUri = Annotated[str, typer.Argument(metavar="MODEL_URI", help="Such as models:/bearings@champion.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
Trials = Annotated[int | None, typer.Option(help="The number of trials in all, in place of the file's.")]
Address = Annotated[str | None, typer.Option(help="A Ray cluster. Default: RAY_ADDRESS, else this machine.")]
Detach = Annotated[bool, typer.Option("--detach", help="With a Ray Jobs address: submit, and return at once.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the model's history.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="A CSV, TSV or Parquet file. Default: print CSV.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(help="The port to listen on.")]


def show(result: Any, as_json: bool, summary: Callable[[Any], Iterable[str]]) -> None:
    print(json.dumps(result) if as_json else summaries.printable("\n".join(summary(result))))


def show_table(table: Any, output: Path | None, as_json: bool) -> None:
    from aerotune.platform.output import as_csv

    if output:
        show({"rows": len(table), "output": str(output)} | table.attrs, as_json, summaries.written)
    elif as_json:
        rows = json.loads(table.to_json(orient="records", double_precision=15))
        print(json.dumps({"rows": len(table), "table": rows} | table.attrs))
    else:
        as_csv(table, sys.stdout)
