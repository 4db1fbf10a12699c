"""Lets the driver send orders to Tune's actors, which Tune itself can only tell to go on or to stop."""

import asyncio
from collections import defaultdict, deque
from typing import Any

_KEPT_AFTER_CLOSING = 1000


class Mailbox:
    """Keeps the latest letter for each address, so a restarted actor finds its orders again."""

    def __init__(self) -> None:
        self._letters: dict[int, tuple[int, Any]] = {}
        self._closed: deque[int] = deque()
        self._arrivals: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)

    async def post(self, address: int, number: int, letter: Any) -> None:
        # Two posts to one address may arrive in either order.
        if number > self._letters.get(address, (-1, None))[0]:
            self._letters[address] = number, letter
        if address in self._arrivals:
            self._arrivals.pop(address).set()

    async def collect(self, address: int, after: int) -> tuple[int, Any]:
        """The letter at `address` and its number, once there is one numbered above `after`."""
        while self._letters.get(address, (-1, None))[0] <= after:
            await self._arrivals[address].wait()
        number, letter = self._letters[address]
        # An empty letter is an address's last.
        if not letter:
            self._closed.append(address)
            if len(self._closed) > _KEPT_AFTER_CLOSING:
                self._letters.pop(self._closed.popleft(), None)
        return number, letter
