"""Claims a sweep's record for one driver, and refuses to mix a changed sweep into it."""

import json
import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

import numpy as np
from filelock import FileLock, Timeout

import aerotune
from aerotune.errors import AerotuneError, InputError
from aerotune.hashing import source_digest
from aerotune.platform.home import Home
from aerotune.platform.record import Record
from aerotune.platform.sweep import Sweep

_LIBRARIES = ("ray", "optuna", "mlflow", "torch", "pytorch-lightning", "numpy", "numba", "scikit-learn")


@contextmanager
def claim(sweep: Sweep, home: Home) -> Iterator[Record]:
    name, path = sweep.file.name, home.record(sweep.file.name)
    lock = FileLock(path.with_name("driver.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise AerotuneError(
            f"The sweep '{name}' is already running. Wait for it, or give this one another name."
        ) from None
    except OSError as error:
        raise AerotuneError(
            f"{home.folder} cannot be written: {error.strerror}. Set AEROTUNE_HOME to a folder that can."
        ) from None
    try:
        with Record(path) as record:
            if record.fact("identity") is None:
                _describe(record, sweep)
            _refuse_changes(record, sweep)
            record.note(file=sweep.file.model_dump(mode="json"), path=str(sweep.path))
            yield record
    finally:
        lock.release()


def _describe(record: Record, sweep: Sweep) -> None:
    dataset, split = sweep.task.population, sweep.task.split
    parts = np.full(len(dataset), "train", dtype=object)
    parts[split.test] = "test"
    for number, partition in enumerate(split.partitions):
        parts[partition.validation] = "validation" if len(split.partitions) == 1 else f"rotation {number}"
    labels = (dataset.classes[label] for label in dataset.labels)
    record.save_recordings(
        zip(
            range(len(dataset)),
            dataset.rows.ids,
            dataset.hashes,
            labels,
            dataset.groups,
            parts,
            strict=True,
        )
    )
    versions = {"aerotune": f"{aerotune.__version__}+{source_digest()}", "python": platform.python_version()}
    versions |= {library: metadata.version(library) for library in _LIBRARIES}
    record.note(
        id=uuid.uuid4().hex,
        name=sweep.file.name,
        experiment=sweep.experiment,
        created=time.time(),
        identity=sweep.identity(),
        code=sweep.code,
        model=sweep.model({}, {}).spec(),
        provenance={
            "data_fingerprint": sweep.task.fingerprint,
            "seed": sweep.file.search.seed,
            "versions": json.dumps(versions),
        },
        status="running",
    )


def _refuse_changes(record: Record, sweep: Sweep) -> None:
    before, now = record.fact("identity"), json.loads(json.dumps(sweep.identity()))
    changes = [
        f"the {key} differs"
        if key in ("data", "split", "code")
        else f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in before | now
        if before.get(key) != now.get(key)
    ]
    if changes:
        raise InputError(
            f"The sweep '{sweep.file.name}' already has trials, which would not be comparable: "
            f"{'; '.join(changes[:8])}. "
            f"Undo that, give the sweep another name, or delete {record.path.parent}."
        )
