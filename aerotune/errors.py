"""Errors whose message is meant for the user, and helpers that word them."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any


class AerotuneError(Exception):
    """The work failed. The message says why and what to do next."""

    exit_code = 1


class InputError(AerotuneError):
    """A file, setting or argument is wrong. The message names the place, the cause and the remedy."""

    exit_code = 2


class PromotionRefusedError(AerotuneError):
    """The gate kept the champion. `result` has the figures."""

    exit_code = 3

    def __init__(self, message: str, result: dict[str, Any]) -> None:
        super().__init__(message)
        self.result = result


class StoppedError(AerotuneError):
    """`aerotune stop` ended the sweep. Running its file again goes on from there."""

    exit_code = 130


class UnfamiliarDataWarning(UserWarning):
    """Some inputs lie far from a model's training data, so its scores do not speak for them."""


def without_credentials(text: str) -> str:
    return re.sub(r"(?i)(?<=://)[^/\s]*@|(?<=password=)[^&\s]*|(?<=token=)[^&\s]*", "", text)


def listed(items: Iterable[object], limit: int = 12) -> str:
    """The items separated by commas, cut short after `limit`."""
    shown = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the valid word nearest to a misspelt one, or lists them all."""
    choices = list(valid)
    nearest = difflib.get_close_matches(word.casefold(), choices, n=1, cutoff=0.55)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {listed(choices, 40)}."
