"""Data at an fsspec URL, mirrored into aerotune's home. A file is fetched again only when it has changed."""

import posixpath
import re
from pathlib import Path, PurePosixPath
from typing import Any

from aerotune.data.tables import is_manifest, read_table
from aerotune.data.text import is_url
from aerotune.errors import InputError, without_credentials
from aerotune.hashing import digest
from aerotune.platform.home import Home


def local(place: Any) -> Path:
    """A local path as it is. For a URL: the file, the folder, or the manifest with every file that it lists."""
    if not is_url(place):
        return Path(place)
    import fsspec

    try:
        store, path = fsspec.core.url_to_fs(place)
        root = Home.current().remote / digest(re.sub(r"(?<=://)([^/]*).*", r"\1", place))[:12]

        def copy_of(remote: str) -> Path:
            # Made absolute first, so that no `..` can lead out of the mirror.
            return root / PurePosixPath(posixpath.normpath("/" + remote.split("://")[-1].lstrip("/"))).relative_to("/")

        def fetch(remote: str) -> Path:
            copy, version = copy_of(remote), store.ukey(remote)
            stamp = copy.with_name(f".{copy.name}.version")
            if not (copy.exists() and stamp.exists() and stamp.read_text("utf-8") == version):
                copy.parent.mkdir(parents=True, exist_ok=True)
                stamp.unlink(missing_ok=True)
                store.get_file(remote, str(copy))
                stamp.write_text(version, "utf-8")
            return copy

        if not PurePosixPath(path).suffix or not store.isfile(path):
            present = set(map(fetch, store.find(path)))
            if not present:
                raise FileNotFoundError("there is nothing there")
            for gone in [file for file in copy_of(path).rglob("[!.]*") if file.is_file() and file not in present]:
                gone.unlink()
        elif is_manifest(fetch(path)):
            for name in filter(None, read_table(copy_of(path), "path").columns["path"]):
                fetch(posixpath.join(posixpath.dirname(path), name.replace("\\", "/")))
        return copy_of(path)
    except InputError:
        raise
    except Exception as error:
        advice = "Check the URL, its credentials, and that fsspec's package for it is installed."
        raise InputError(without_credentials(f"{place} cannot be fetched: {error}. {advice}")) from None


def with_local_paths(spec: Any) -> Any:
    return spec.model_copy(update={name: local(value) for name, value in spec if name in ("path", "labels") and value})
