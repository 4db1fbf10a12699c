"""A user's own method as text, which can travel to workers, into the record and into a registered model."""

import ast
import atexit
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from aerotune.errors import InputError

Sources = dict[str, str]  # each file's text, by its path from the folder that it is imported from
MAX_SOURCE_BYTES = 32 * 2**20
_our_folders: list[str] = []  # on `sys.path`


def _imported(text: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _files_of(name: str) -> Iterator[tuple[Path, Path]]:
    """The source files of a top-level module or package, each with the folder that it is imported from."""
    spec = (
        None if name in sys.stdlib_module_names or name in ("aerotune", "__main__") else importlib.util.find_spec(name)
    )
    if spec and spec.submodule_search_locations:
        yield from (
            (file, Path(root).parent) for root in spec.submodule_search_locations for file in Path(root).rglob("*.py")
        )
    elif spec and str(spec.origin).endswith(".py"):
        yield Path(str(spec.origin)), Path(str(spec.origin)).parent


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def user_sources(method_name: str) -> Sources:
    """The method's module or package, and whatever it imports that no installed distribution provides."""
    if ":" not in method_name:
        return {}
    first = method_name.partition(":")[0].partition(".")[0]
    sources: Sources = {}
    waiting, seen, size = [first], {first}, 0
    while waiting:
        for file, root in _files_of(waiting.pop()):
            if (size := size + file.stat().st_size) > MAX_SOURCE_BYTES:
                raise InputError(
                    f"The code of '{method_name}' is over the limit of {MAX_SOURCE_BYTES // 2**20} MB. "
                    "Move the method to a smaller package."
                )
            try:
                sources[file.relative_to(root).as_posix()] = text = importlib.util.decode_source(file.read_bytes())
                new = set(_imported(text)) - seen
            except (SyntaxError, UnicodeDecodeError) as error:
                raise InputError(
                    f"{file} is not valid Python: {error}. Mend it, or move it out of the package."
                ) from None
            seen |= new
            waiting += [name for name in new if name not in _distributions()]
    if not sources:
        raise InputError(
            f"'{method_name}' has no source file that workers could import. "
            "Save it in a .py file beside the sweep file."
        )
    return dict(sorted(sources.items()))


def distributions_of(sources: Sources) -> set[str]:
    """The installed distributions that the sources import."""
    names = {name for text in sources.values() for name in _imported(text)} - top_level_names(sources)
    return {distribution for name in names for distribution in _distributions().get(name, ())[:1]}


def top_level_names(sources: Sources) -> set[str]:
    return {Path(path).parts[0].removesuffix(".py") for path in sources}


def write_sources(sources: Sources, folder: Path) -> None:
    for path, text in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")


def _switch_to(folder: str, first: bool) -> None:
    """Two sweeps in one process may each have a `model.py`, so the last one's folder and modules must go."""
    for earlier in _our_folders:
        if earlier in sys.path:
            sys.path.remove(earlier)
        if earlier != folder:
            for name, module in list(sys.modules.items()):
                top = Path(earlier, name.partition(".")[0])
                file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
                if file.is_relative_to(top) or file == top.with_suffix(".py"):
                    del sys.modules[name]
    _our_folders.clear()
    if folder not in sys.path:
        _our_folders.append(folder)
        sys.path.insert(0 if first else len(sys.path), folder)
    importlib.invalidate_caches()


def look_beside(sweep_file: Path) -> None:
    """Let a method be imported from the sweep file's folder. It comes last, so nothing there hides a library."""
    _switch_to(str(sweep_file.resolve().parent), first=False)


def install(sources: Sources, parent: str | None = None) -> None:
    """Make the sources importable in this process, ahead of any other copy."""
    if sources:
        folder = tempfile.mkdtemp(prefix="aerotune-code-", dir=parent)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        write_sources(sources, Path(folder))
        _switch_to(folder, first=True)


def install_on_actor(sources: Sources) -> None:
    """An actor is killed and cannot clean up, so its copy goes in Ray's own folder."""
    import ray

    node: Any = ray._private.worker.global_worker.node
    install(sources, node.get_session_dir_path())
