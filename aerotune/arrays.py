"""Names for the kinds of array that pass between the parts of the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# Everything that training learns is a flat mapping of arrays, which safetensors stores without pickle.
State: TypeAlias = dict[str, NDArray[Any]]


def nest(prefix: object, state: State) -> State:
    """`state` with its keys moved under `prefix`."""
    return {f"{prefix}/{key}": value for key, value in state.items()}


def under(prefix: object, state: State) -> State:
    """The inverse of `nest`: the part of `state` that lies under `prefix`."""
    start = f"{prefix}/"
    return {key.removeprefix(start): value for key, value in state.items() if key.startswith(start)}


def to_bytes(state: State) -> bytes:
    # Imported here, so that the GPU kernel runs on a machine without it.
    from safetensors.numpy import save

    # safetensors writes an array's memory as it lies, whatever its strides.
    return save({name: np.asarray(values, order="C") for name, values in state.items()})


def from_bytes(stored: bytes) -> State:
    from safetensors.numpy import load

    return load(stored)
