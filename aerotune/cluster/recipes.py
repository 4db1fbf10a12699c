"""`aerotune cluster recipe`: files that start a Ray cluster for aerotune."""

import re
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from aerotune.errors import InputError, suggestion

RECIPES = {
    "kuberay": ("raycluster.yaml", "Dockerfile"),
    "slurm": ("sweep.sbatch",),
    "vm": ("cluster.yaml", "Dockerfile"),
}
_IMAGE = re.compile(r"[a-zA-Z0-9][\w.:/@-]{0,254}")


def write_recipe(
    kind: str,
    folder: str | PathLike[str] = ".",
    *,
    image: str = "aerotune:local",
    nodes: int = 4,
    cpus: int = 8,
    gpus: int = 1,
) -> dict[str, Any]:
    """`nodes` is the most worker nodes, and `cpus` and `gpus` are each one's. No file is overwritten."""
    import jinja2

    if kind not in RECIPES:
        raise InputError(f"There is no recipe '{kind}'. {suggestion(kind, RECIPES)}")
    if not _IMAGE.fullmatch(image):
        raise InputError(f"'{image}' is not the name of a container image. Write it as REGISTRY/NAME:TAG.")
    if min(nodes, cpus, gpus + 1) < 1:
        raise InputError("A cluster needs at least one node and one core, and zero or more GPUs.")
    values = {"image": image, "nodes": nodes, "cpus": cpus, "gpus": gpus, "ray": metadata.version("ray")}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    texts = {Path(folder) / name: templates.get_template(f"{name}.jinja").render(values) for name in RECIPES[kind]}
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} already exists. Move it away, or choose another folder with -o.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_bytes(text.encode())
    return {"files": [str(path) for path in texts]}
