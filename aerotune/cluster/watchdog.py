"""Ends a private Ray and removes its folder, also when the driver is killed outright.

Left to themselves, Ray's workers and agents wait a minute or more for a head that is gone.
"""

import select
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

_LOOK_SECONDS = 1


def processes_of(folder: str) -> set[psutil.Process]:
    """Ray's processes name its folder in their arguments. Workers rename themselves, and are found by descent."""
    found: set[psutil.Process] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process not in found and any(f"={folder}/" in argument for argument in process.cmdline()):
                found |= {process, *process.children(recursive=True)}
    return found


def kill(processes: Iterable[psutil.Process]) -> None:
    doomed = list(processes)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    for process in doomed:
        with suppress(psutil.Error):
            # A process that is not our child is reaped by init, in its own time. Dead is enough.
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                with suppress(psutil.TimeoutExpired):
                    process.wait(0.01)
            process.wait(0)


@contextmanager
def watched(folder: str) -> Iterator[None]:
    """The watchdog acts when its input closes: here, or when this process dies."""
    command = [sys.executable, "-P", "-m", __name__, folder]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as watchdog:
        try:
            yield
        finally:
            # A forked child may hold the pipe open, so closing it is not enough.
            watchdog.communicate(b"\n")


def _watch(folder: str) -> None:
    known: set[psutil.Process] = set()
    while not select.select([sys.stdin], [], [], _LOOK_SECONDS)[0]:
        known = {process for process in known if process.is_running()} | processes_of(folder)
    kill(known | processes_of(folder))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watch(sys.argv[1])
