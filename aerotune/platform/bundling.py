"""Copies the code that a model needs into the model, under a package name of its own.

MLflow only prepends a model's code to `sys.path`, so two models with different versions of one
package would both run whichever was imported first. With a name for each version they cannot clash,
with each other or with an installed aerotune.
"""

import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from unittest import mock

from aerotune.hashing import PACKAGE, digest

_PARTS = (
    "__init__.py",
    "arrays.py",
    "errors.py",
    "hashing.py",
    "trainables/**/*.py",
    "search_spaces/*.py",
    "kernels/*.py",
    "signals/*.py",
    "data/*.py",
)
_PYFUNC = "platform/pyfunc.py"
_ALWAYS_REQUIRED = ("mlflow", "numpy", "pandas", "pydantic", "safetensors", "scipy")


def sources_of(method_name: str) -> dict[str, str]:
    """The text of each file to bundle, by its path: aerotune's model code, and the user's package."""
    files = [file for pattern in _PARTS for file in PACKAGE.glob(pattern)] + [PACKAGE / _PYFUNC]
    sources = {file.relative_to(PACKAGE.parent).as_posix(): file.read_text("utf-8") for file in files}
    sources["aerotune/platform/__init__.py"] = ""
    return dict(sorted((sources | user_sources(method_name)).items()))


def user_sources(method_name: str) -> dict[str, str]:
    if ":" not in method_name:
        return {}
    spec = importlib.util.find_spec(method_name.partition(":")[0].partition(".")[0])
    assert spec is not None
    if spec.submodule_search_locations:
        roots = [Path(folder) for folder in spec.submodule_search_locations]
        return {
            file.relative_to(root.parent).as_posix(): file.read_text("utf-8")
            for root in roots
            for file in root.rglob("*.py")
        }
    return {f"{spec.name}.py": Path(str(spec.origin)).read_text("utf-8")}


def bundle_name(sources: dict[str, str]) -> str:
    return f"bundled_{digest(sources)[:16]}"


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Import a bundle from `folder`, leaving no compiled files in it. Its later imports go by its own path."""
    with (
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
        mock.patch.object(sys, "dont_write_bytecode", True),
    ):
        yield


def forget(bundle: str) -> None:
    """Unload a bundle whose folder is about to go, so that the next import finds another copy."""
    for name in [name for name in sys.modules if name.partition(".")[0] == bundle]:
        del sys.modules[name]


def write_bundle(sources: dict[str, str], folder: Path) -> Path:
    """Write the sources as subpackages of one new package in `folder`, with their imports pointed there."""
    package = folder / bundle_name(sources)
    names = "|".join(sorted({re.escape(Path(path).parts[0].removesuffix(".py")) for path in sources}))
    # `import a.b` binds `a`, which the rewritten import would not.
    rewrites = (
        (rf"^(\s*)from ({names})\b", rf"\1from {package.name}.\2"),
        (rf"^(\s*)import ((?:{names})(?:\.\w+)*) as ", rf"\1import {package.name}.\2 as "),
        (
            rf"^(\s*)import (({names})(?:\.\w+)*)(?=\s*(#.*)?$)",
            rf"\1import {package.name}.\2; from {package.name} import \3",
        ),
    )
    for path, text in {"__init__.py": "", **sources}.items():
        for pattern, replacement in rewrites:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        (package / path).parent.mkdir(parents=True, exist_ok=True)
        (package / path).write_text(text, "utf-8")
    return package


def pinned_requirements(distributions: Iterable[str]) -> list[str]:
    """The installed versions, without a local suffix such as `+cpu`, which no index serves."""
    names = sorted({name.casefold() for name in (*_ALWAYS_REQUIRED, *distributions)} - {"aerotune"})
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]
