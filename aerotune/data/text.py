"""Text as people type it: labels, group names and numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from aerotune.errors import InputError

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
_DECIMAL = re.compile(r"(-?\d+)[.,](\d*?)0*")
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


@contextmanager
def reading_text(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from None


def read_text(path: Path, limit_bytes: int) -> str:
    with reading_text(path):
        if path.stat().st_size > limit_bytes:
            raise InputError(f"{path} is over the limit of {limit_bytes // 2**20} MB for a file of its kind.")
        return path.read_text(encoding="utf-8-sig")


def spelling_key(text: str) -> str:
    """What is left of a value without its case, stray spaces, full stop and trailing decimal zeros. `007` stays."""
    key = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").casefold().split()).removesuffix(".")
    decimal = _DECIMAL.fullmatch(key)
    return f"{decimal[1]}.{decimal[2]}".rstrip(".") if decimal else key


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Sample Rate` and `sample_rate` name the same column."""
    return re.sub(r"[ -]", "_", spelling_key(name))


def is_blank(text: str) -> bool:
    return text.strip().casefold() in BLANKS


def unify_spellings(values: Sequence[str]) -> list[str]:
    """Each value in the commonest of its spellings."""
    counts = Counter(values)
    commonest: dict[str, str] = {}
    for value, _ in counts.most_common():
        commonest.setdefault(spelling_key(value), value.strip())
    unified = {value: commonest[spelling_key(value)] for value in counts}
    return [unified[value] for value in values]


def parse_number(text: str) -> float:
    """A number with a decimal point or comma. Raises ValueError with the cause."""
    compact = "".join(text.split())
    if _THOUSANDS_OR_DECIMALS.fullmatch(compact):
        raise ValueError(f"'{text}' may hold thousands or decimals. Write it without the comma")
    try:
        return float(compact.replace(",", "."))
    except ValueError:
        raise ValueError(f"'{text}' is not a number. Write digits only, without a unit") from None


def is_url(place: object) -> bool:
    return isinstance(place, str) and "://" in place
