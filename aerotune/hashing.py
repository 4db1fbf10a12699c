"""Digests and seeds that are the same in every process and on every machine."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent


def digest(*parts: object) -> str:
    """A digest of plain values. Their `repr` must show them whole, so pass no arrays."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def array_digest(values: Any) -> str:
    """A digest of a contiguous array's bytes."""
    return hashlib.sha256(values.data).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A 31-bit seed for the thing that `parts` name, such as (sweep seed, trial, step, fit)."""
    return int(digest(*parts)[:8], 16) >> 1


@cache
def source_digest(folder: Path = PACKAGE) -> str:
    """A digest of the Python source under `folder`: the exact version of the code."""
    sources = sorted(folder.rglob("*.py"))
    return digest([(path.relative_to(folder).as_posix(), path.read_bytes()) for path in sources])[:12]


def versions() -> dict[str, str]:
    """Of everything that a result depends on."""
    import platform
    from importlib import metadata

    import aerotune

    libraries = ("ray", "optuna", "mlflow", "torch", "pytorch-lightning", "numpy", "numba", "scikit-learn")
    own = {"aerotune": f"{aerotune.__version__}+{source_digest()}", "python": platform.python_version()}
    return own | {library: metadata.version(library) for library in libraries}
