"""The one process that writes sweeps to MLflow, so that a slow or absent store never holds up training.

The driver sends it a line for each record to follow, and another when it has finished with one. When
its input closes, also because the driver died, it catches up and exits.
"""

import json
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from aerotune.errors import without_credentials
from aerotune.platform.home import Home
from aerotune.platform.mirror import Mirror
from aerotune.platform.record import Record
from aerotune.platform.tracking import open_client, own_uri, tracking_uri

_POLL_SECONDS, _RETRY_SECONDS = 0.25, 2
_LAST_ATTEMPTS = 2


class MirrorProcess:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._errors = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
        # In a session of its own, so that Ctrl-C lets it close the runs.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(home.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
            text=True,
            start_new_session=True,
        )

    def send(self, record: Path, final: bool) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            print(json.dumps([str(record), final]), file=self._process.stdin, flush=True)

    def close(self) -> str | None:
        """Wait until MLflow has everything. Returns a warning if it does not."""
        try:
            self._process.communicate()
        finally:
            self._process.kill()
        with self._errors:
            self._errors.seek(0)
            cause = next(reversed(self._errors.read().strip().splitlines()), "the logging process was ended")
        if self._process.returncode == 0:
            return None
        return without_credentials(
            f"MLflow at {tracking_uri(self._home)} is behind: {cause[:300]} "
            "Nothing is lost; `run` and `promote` catch it up."
        )


def mirror_lock(record: Path) -> FileLock:
    """Held by whoever mirrors a record. A killed driver's mirror may still be catching up."""
    return FileLock(record.with_name("mirror.lock"))


def _commit_without_waiting_for_disk() -> None:
    """MLflow can be rebuilt from the record, and a write-ahead log keeps it whole through a power cut."""
    from sqlalchemy import Engine, event

    def relax(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous = NORMAL")

    event.listen(Engine, "connect", relax)


def _follow(home: Home, messages: "queue.SimpleQueue[str]") -> None:
    followed: dict[Path, bool] = {}  # whether the driver has finished with it
    mirrors: dict[Path, Mirror] = {}
    held: dict[Path, tuple[FileLock, Record]] = {}
    client, ended, attempts = None, False, 0
    while followed or not ended:
        with suppress(queue.Empty):
            while line := messages.get(timeout=0 if ended else _POLL_SECONDS):
                path, final = json.loads(line)
                followed[Path(path)] = final
            ended = True
        try:
            client = client or open_client(home)
            for path, final in list(followed.items()):
                if path not in held:
                    held[path] = mirror_lock(path), Record(path)
                    held[path][0].acquire()
                if path not in mirrors:
                    mirrors[path] = Mirror(client, held[path][1], home)
                mirrors[path].sync(final or ended)
                if final or ended:
                    lock, record = held.pop(path)
                    record.close()
                    lock.release()
                    del followed[path], mirrors[path]
        except Exception as error:
            # Whatever was half written is found again when the mirror is rebuilt.
            mirrors.clear()
            attempts += ended
            if attempts >= _LAST_ATTEMPTS:
                sys.exit(" ".join(str(error).split()))
            time.sleep(_RETRY_SECONDS)


def _main(home: Home) -> None:
    messages: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            messages.put(line)
        messages.put("")

    threading.Thread(target=listen, daemon=True).start()
    if tracking_uri(home) == own_uri(home):
        _commit_without_waiting_for_disk()
    _follow(home, messages)


if __name__ == "__main__":
    _main(Home(Path(sys.argv[1])))
