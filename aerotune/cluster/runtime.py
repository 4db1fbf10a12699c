"""Starts a private Ray on loopback, or joins a cluster, and leaves nothing behind."""

import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest import mock

from aerotune.cluster.watchdog import kill, processes_of, watched
from aerotune.errors import AerotuneError, InputError, without_credentials

_ALWAYS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "MLFLOW_DISABLE_TELEMETRY": "true"}
# A fit gets one core. One thread also keeps sums in one order, which the same seed's same result needs.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PRIVATE = _ONE_THREAD | {
    # Despite its name, this is what keeps Ray on Linux from listening on the machine's outward address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Nothing reads a private Ray's events and metrics, and reporting them costs every call.
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
    # Weights up to this size travel with a call, which costs far less than the object store.
    "RAY_max_direct_call_object_size": str(2 * 2**20),
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}
# Ray's socket paths lie under its folder, and a Unix socket's path is limited to 107 bytes.
_LONGEST_TEMP_FOLDER = 22


@contextmanager
def ray_runtime(address: str | None = None) -> Iterator[bool]:
    """Use the caller's Ray if it runs, else the cluster at `address` or `RAY_ADDRESS`, else a private one.

    Yields whether others may be using it too.
    """
    address = address or os.environ.get("RAY_ADDRESS")
    private = address in (None, "", "local")
    if str(address).startswith(("ray://", "http://", "https://")):
        raise InputError(
            f"This command cannot use {without_credentials(str(address))}. On a node of the cluster, give the "
            "head's HOST:PORT. From elsewhere, use `aerotune cluster submit` with the dashboard's http:// address."
        )
    # A token of its own keeps other users of this machine out, and nothing is written to ~/.ray.
    own = _PRIVATE | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _token()}
    with mock.patch.dict(os.environ, _ALWAYS | (own if private and not _is_running() else {})):
        with _uninterrupted():
            import ray

        if ray.is_initialized():
            yield True
        else:
            # Ray prints each lost worker to standard output, where the result belongs. The pool has seen to it.
            quiet = mock.patch("ray._private.worker.print_to_stdstream", lambda *_, **__: None)
            with quiet, _keeping_signal_handler(), _private_ray() if private else _joined_ray(str(address)):
                yield not private


def _is_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@cache
def _token() -> str:
    """One for the life of the process, since Ray remembers the first that it reads."""
    return os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)


@contextmanager
def _keeping_signal_handler() -> Iterator[None]:
    """`ray.init` takes SIGTERM over, and never gives it back."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.enter_context(mock.patch("ray._private.utils.set_sigterm_handler"))
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the end. Interrupted while it starts or stops, Ray can crash the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    before = {
        each: signal.signal(each, lambda number, _: held.append(number)) for each in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
        for number in held[:1]:
            signal.raise_signal(number)


@contextmanager
def _joined_ray(address: str) -> Iterator[None]:
    import ray

    try:
        if ":" in address:
            # Ray itself would keep trying for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=20).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise AerotuneError(
            f"Cannot join the Ray cluster at {address}: {error}. Check the address, or unset RAY_ADDRESS to run here."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private_ray() -> Iterator[None]:
    import ray
    from ray._private import ray_constants, utils
    from ray._private.node import Node

    parent = tempfile.gettempdir()
    folder = tempfile.mkdtemp(prefix="ray", dir=parent if len(os.fsencode(parent)) <= _LONGEST_TEMP_FOLDER else "/tmp")
    cpus = utils.get_num_cpus()
    if hasattr(os, "sched_getaffinity"):
        cpus = min(cpus, len(os.sched_getaffinity(0)))
    # Ray opens its folder to all users, so it gets one inside ours.
    settings: dict[str, Any] = {"num_cpus": max(1, int(cpus)), "_temp_dir": f"{folder}/r", "include_dashboard": False}
    with (
        watched(folder),
        # Ray reads this when it is imported, which the caller may have done already.
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses where it runs, and no setting stops it.
        # The monitors serve autoscaling and log forwarding, which a private Ray has no use for.
        mock.patch.multiple(
            Node, start_api_server=mock.DEFAULT, start_monitor=mock.DEFAULT, start_log_monitor=mock.DEFAULT
        ),
        # Ray's own way of ending its processes is slow, and returns while workers and agents still run.
        mock.patch.object(Node, "kill_all_processes", lambda node, **_: kill(processes_of(folder))),
        mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, sys.path))),
    ):
        try:
            with _uninterrupted():
                try:
                    ray.init("local", logging_level=logging.ERROR, log_to_driver=False, **settings)
                except Exception as error:
                    raise AerotuneError(f"Ray could not start: {error} Check that {parent} has room.") from None
            yield
        finally:
            with _uninterrupted():
                ray.shutdown()
