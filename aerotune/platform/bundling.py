"""Copies the code that a model needs into the model, under a package name of its own.

MLflow only prepends a model's code to `sys.path`, so two models with different versions of one
package would both run whichever was imported first. With a name for each version they cannot clash,
with each other or with an installed aerotune.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from unittest import mock

from aerotune.cluster.user_code import Sources, top_level_names, write_sources
from aerotune.hashing import PACKAGE, digest

_PARTS = (
    "__init__.py",
    "arrays.py",
    "errors.py",
    "hashing.py",
    "trainables/**/*.py",
    "search_spaces/*.py",
    "kernels/*.py",
    "kernels/cpu/*.py",
    "signals/*.py",
    "vectors/*.py",
    "data/*.py",
)
_PYFUNC = "platform/pyfunc.py"
_ALWAYS_REQUIRED = ("mlflow", "numpy", "pandas", "pydantic", "safetensors", "scipy")


def sources_of(own: Sources) -> Sources:
    """aerotune's model code, and the user's `own`."""
    files = [file for pattern in _PARTS for file in PACKAGE.glob(pattern)] + [PACKAGE / _PYFUNC]
    sources = {file.relative_to(PACKAGE.parent).as_posix(): file.read_text("utf-8") for file in files}
    return dict(sorted((sources | {"aerotune/platform/__init__.py": ""} | own).items()))


def bundle_name(sources: Sources) -> str:
    return f"bundled_{digest(sources)[:16]}"


@contextmanager
def importable(bundle: Path) -> Iterator[None]:
    """Import from a bundle whose folder may soon go. It is unloaded afterwards, unless it was loaded before."""
    was_loaded = bundle.name in sys.modules
    try:
        with (
            mock.patch.object(sys, "path", [str(bundle.parent), *sys.path]),
            mock.patch.object(sys, "dont_write_bytecode", True),
        ):
            yield
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == bundle.name and not was_loaded]:
            del sys.modules[name]


def write_bundle(sources: Sources, folder: Path) -> Path:
    """Write the sources as subpackages of one new package in `folder`, with their imports pointed there."""
    package = folder / bundle_name(sources)
    names = "|".join(map(re.escape, sorted(top_level_names(sources))))
    # `import a.b` binds `a`, which the rewritten import would not.
    rewrites = (
        (rf"^(\s*)from ({names})\b", rf"\1from {package.name}.\2"),
        (rf"^(\s*)import ((?:{names})(?:\.\w+)*) as ", rf"\1import {package.name}.\2 as "),
        (
            rf"^(\s*)import (({names})(?:\.\w+)*)(?=\s*(#.*)?$)",
            rf"\1import {package.name}.\2; from {package.name} import \3",
        ),
    )

    def rewritten(text: str) -> str:
        for pattern, replacement in rewrites:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        return text

    write_sources({"__init__.py": ""} | {path: rewritten(text) for path, text in sources.items()}, package)
    return package


def pinned_requirements(distributions: Iterable[str]) -> list[str]:
    """The installed versions, without a local suffix such as `+cpu`, which no index serves."""
    names = sorted({name.casefold() for name in (*_ALWAYS_REQUIRED, *distributions)} - {"aerotune"})
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in names]
