"""The `data` and `split` sections of a sweep file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from aerotune.data.text import is_url

Kind = Literal["signals", "sequences"]


class Section(BaseModel):
    """Settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )


def as_list(value: Any) -> Any:
    return () if value is None else value if isinstance(value, list | tuple) else [value]


def _as_positive_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    if not 0 < number < float("inf"):
        raise ValueError("must be above 0")
    return number


def _path_or_url(value: Any) -> Any:
    if not is_url(value):
        return Path(value) if isinstance(value, str) else value
    if "@" in value.split("/")[2] or "?" in value:
        raise ValueError(
            "must hold no credentials, since it is stored with the model. Give them to fsspec by its variables"
        )
    return value


Location = Annotated[Path | str, BeforeValidator(_path_or_url)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Word = BeforeValidator(lambda value: value.strip().casefold() if isinstance(value, str) else value)


class Reading(Section):
    """How files become recordings. A registered model keeps this part, and reads new files the same way."""

    kind: Annotated[Kind, Word] = "signals"
    layout: Annotated[Literal["hit", "airbus", "ucr"] | None, Word] = None
    id: str | None = None
    channels: Names = ()
    # A number, or the column that holds one per recording. By default, a column of the same name.
    sample_rate: float | str | None = None
    rpm: float | str | None = None

    @field_validator("sample_rate", "rpm", mode="before")
    @classmethod
    def _number_or_column(cls, value: Any) -> Any:
        return _as_positive_number(value) or value


class DataSpec(Reading):
    path: Location
    label: str = "label"
    labels: Location | None = None
    group: Names = ()
    normal: str | None = None
    # The bearing's fault frequencies as multiples of shaft speed.
    fault_orders: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(as_list)] = ()

    def reading(self) -> Reading:
        return Reading(**self.model_dump(include=set(Reading.model_fields)))


class SplitSpec(Section):
    test: float | tuple[str, ...] = 0.2
    validation: float | tuple[str, ...] = 0.2
    by: Annotated[Literal["group", "time"], Word] = "group"
    seed: int = Field(default=0, ge=0)

    @field_validator("test", "validation", mode="before")
    @classmethod
    def _share_or_groups(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and value:
            # A group made of several columns is written as a list of its values.
            return tuple("/".join(map(str, name)) if isinstance(name, list) else str(name) for name in value)
        share = _as_positive_number(value)
        if share is None or share >= 1:
            raise ValueError("must be a share between 0 and 1, such as 0.2, or a list of groups, such as [3]")
        return share
