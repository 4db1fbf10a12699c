"""NPY, NPZ, MAT and HDF5 files as named arrays. Nothing in them is ever unpickled."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.errors import InputError, listed

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")
MAX_UNPACKED_BYTES = 16 * 2**30

Arrays = dict[str, NDArray[Any]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a missing or damaged file into a message that names the file."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Correct the path, or restore the file.")
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it holds Python objects or is of another format" if pickled else str(error)
        raise InputError(
            f"{path} cannot be read as a {path.suffix} file: {cause}. Save it again, with plain numeric or text arrays."
        ) from None


def read_arrays(path: Path) -> Arrays:
    """Every array in the file. An NPY file's one array is named `x`, and is memory-mapped."""
    suffix = path.suffix.casefold()
    with reading(path):
        if suffix == ".npy":
            return {"x": np.lib.format.open_memmap(path, mode="r")}
        if suffix == ".npz":
            _limit_size(path, unzipped_bytes(path))
            with np.load(path, allow_pickle=False) as arrays:
                return {name: np.asarray(arrays[name]) for name in arrays.files}
        if suffix in ARRAY_SUFFIXES:
            return _read_mat_or_hdf5(path)
    raise InputError(f"{path}: '{path.suffix}' files are not read. Use one of {listed(ARRAY_SUFFIXES)}.")


def unzipped_bytes(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _limit_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {unpacked_bytes / 2**30:.0f} GB, over the limit of "
            f"{MAX_UNPACKED_BYTES // 2**30} GB. Save the recordings as NPY files with a manifest."
        )


def _read_mat_or_hdf5(path: Path) -> Arrays:
    import h5py

    if path.suffix.casefold() != ".mat" or h5py.is_hdf5(path):
        with h5py.File(path) as file:
            names: list[str] = []
            # Visiting follows no link to another file. MATLAB keeps its cells' contents under `#refs#`.
            file.visit(names.append)
            sets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset) and name[0] != "#"}
            if any(item.external or item.is_virtual for item in sets.values()):
                raise InputError(f"{path} keeps its data in other files. Save it as one file.")
            _limit_size(path, sum(item.nbytes for item in sets.values()))
            if path.suffix.casefold() != ".mat":
                return {name: np.asarray(item[()]) for name, item in sets.items()}
            # MATLAB writes version 7.3 column first.
            return {name.replace("/", "."): _from_matlab_hdf5(file, item).T for name, item in sets.items()}
    from scipy.io import loadmat, whosmat

    _limit_size(path, sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(path)))
    return dict(_flatten_matlab({name: value for name, value in loadmat(path).items() if name[:2] != "__"}))


def _from_matlab_hdf5(file: Any, item: Any) -> NDArray[Any]:
    values: NDArray[Any] = np.asarray(item[()])
    matlab_class = item.attrs.get("MATLAB_class", b"")
    if matlab_class == b"char":
        return np.array(["".join(map(chr, row)) for row in values.T])
    if matlab_class == b"cell":
        return np.array([" ".join(map(str, _from_matlab_hdf5(file, file[cell]).flat)) for cell in values.flat])
    return values


def _flatten_matlab(variables: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Fields of a struct become `struct.field`, and a cell array of single values becomes an array."""
    for name, value in variables.items():
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            yield from _flatten_matlab({f"{name}.{field}": value[field].item() for field in value.dtype.names})
        elif value.dtype == object and all(np.size(cell) == 1 for cell in value.flat):
            yield name, np.array([np.asarray(cell).item() for cell in value.flat])
        else:
            yield name, value
