"""`aerotune ui`: MLflow's own UI on aerotune's store."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import psutil

from aerotune.errors import AerotuneError, InputError, without_credentials
from aerotune.platform.home import Home
from aerotune.platform.loading import open_registry
from aerotune.platform.tracking import mlflow_errors, tracking_uri


def ui(port: int = 5000, host: str = "127.0.0.1", *, announce: Callable[[str], object] = print) -> str:
    """Serve the UI until interrupted, and return its address. A team's server already has a UI of its own."""
    home = Home.current()
    if (store := tracking_uri(home)).startswith(("http:", "https:")):
        announce(f"The MLflow UI is at {without_credentials(store)}")
        return without_credentials(store)
    with mlflow_errors(home):
        open_registry(home)
    # Not on the command line, where other users could read a password in it.
    settings = {"MLFLOW_BACKEND_STORE_URI": store, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    arguments = ["server", "--workers", "1", "--no-serve-artifacts", "--default-artifact-root", home.artifacts.as_uri()]
    return run_mlflow_server("The MLflow UI", arguments, settings, host, port, announce)


def run_mlflow_server(
    title: str,
    arguments: Sequence[str],
    settings: Mapping[str, str],
    host: str,
    port: int,
    announce: Callable[[str], object],
) -> str:
    """Run one of MLflow's serving commands until interrupted, and leave none of its processes behind."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host.") from None
    # MLflow looks for uvicorn on PATH, and this environment may not have been activated.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])  # noqa: PTH120
    command = [sys.executable, "-P", "-m", "mlflow", *arguments, "--host", host, "--port", str(port)]
    server = psutil.Popen(
        command, env={**os.environ, **settings, "PATH": path}, stdout=subprocess.DEVNULL, start_new_session=True
    )
    address = f"http://{host}:{port}"
    try:
        announce(f"{title} is starting at {address}. Ctrl-C stops it.")
        with suppress(KeyboardInterrupt):
            raise AerotuneError(f"{title} stopped with exit code {server.wait()}. Its messages are above.")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, 9)
        server.wait()
    return address
