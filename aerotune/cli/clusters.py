"""`aerotune cluster ...`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import aerotune
from aerotune.cli import summaries
from aerotune.cli.common import Address, Detach, Json, show

commands = typer.Typer(
    help="Write cluster recipes, check a live cluster, or submit a command to one.", no_args_is_help=True
)


@commands.command()
def recipe(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="kuberay, slurm or vm.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(),
    image: Annotated[str, typer.Option(help="The container image that the Dockerfile is built as.")] = "aerotune:local",
    nodes: Annotated[int, typer.Option(help="The most worker nodes.")] = 4,
    cpus: Annotated[int, typer.Option(help="Cores on each.")] = 8,
    gpus: Annotated[int, typer.Option(help="GPUs on each.")] = 1,
    as_json: Json = False,
) -> None:
    """Write the files that start a cluster."""
    show(aerotune.write_recipe(kind, output, image=image, nodes=nodes, cpus=cpus, gpus=gpus), as_json, summaries.recipe)


@commands.command()
def check(address: Address = None, as_json: Json = False) -> None:
    """Ask every node for its versions and GPUs, and try the kernel there."""
    result = aerotune.check_cluster(address)
    show(result, as_json, summaries.cluster)
    if result["problems"]:
        raise typer.Exit(1)


@commands.command()
def submit(
    arguments: Annotated[list[str], typer.Argument(metavar="-- COMMAND ...", help="An aerotune command.")],
    folder: Annotated[Path, typer.Option(help="The folder to upload and run in.")] = Path(),
    address: Address = None,
    detach: Detach = False,
) -> None:
    """Run an aerotune command on the cluster's head, through Ray Jobs, and print its JSON."""
    print(json.dumps(aerotune.submit(arguments, folder, address=address, detach=detach), indent=2))
