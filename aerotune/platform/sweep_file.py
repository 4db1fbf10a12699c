"""The sweep file's schema, and errors that point at its lines."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator

from aerotune.data.fleet_spec import FLEET_KINDS, FleetSpec
from aerotune.data.spec import DataSpec, Kind, Section, SplitSpec, Word
from aerotune.errors import InputError, suggestion, without_credentials
from aerotune.platform.yaml_text import Document, Keys, read_yaml

MAX_TRIALS = 1_000_000
_NAME = re.compile(r"\w([\w .+-]{0,98}\w)?")


class SearchSpec(Section):
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    seed: int = Field(default=0, ge=0)
    metric: Annotated[str | None, Word] = None
    prune: bool = True
    sampler: Annotated[Literal["tpe", "random", "grid", "genetic"] | None, Word] = None
    # Settings to try first. Each may name only some of the searched settings.
    start: list[dict[str, Any]] = Field(default_factory=list)
    # An earlier sweep whose winner's settings are tried first.
    start_from: str | None = None
    # A second objective, to minimise.
    cost: Annotated[Literal["size", "latency"] | None, Word] = None
    # Budgets beside `trials`: wall time for each run, a validation score, and trials without a better one.
    minutes: float | None = Field(default=None, gt=0)
    target: float | None = Field(default=None, ge=0, le=1)
    patience: int | None = Field(default=None, ge=1)
    in_flight: int | None = Field(default=None, ge=1, le=100_000)


class ResourceSpec(Section):
    device: Annotated[Literal["auto", "cpu", "gpu"], Word] = "auto"
    workers: int | None = Field(default=None, ge=1)
    workers_per_fit: int = Field(default=1, ge=1)


class GateSpec(Section):
    """Limits on test scores that a model must meet to be promoted."""

    at_least: dict[str, float] = Field(default_factory=dict)
    at_most: dict[str, float] = Field(default_factory=dict)


def check_name(name: str) -> str:
    """A sweep's name is also that of a folder and of a registered model."""
    if not _NAME.fullmatch(name):
        raise ValueError("must be up to 100 letters and digits, with only spaces and . _ + - between them")
    return name


class SweepFile(Section):
    name: Annotated[str, AfterValidator(check_name)]
    method: str
    preset: Annotated[str, Word] = "default"
    data: DataSpec | FleetSpec
    split: SplitSpec = Field(default_factory=SplitSpec)
    params: dict[str, Any] = Field(default_factory=dict)
    search: SearchSpec = Field(default_factory=SearchSpec)
    resources: ResourceSpec = Field(default_factory=ResourceSpec)
    gate: GateSpec = Field(default_factory=GateSpec)

    @field_validator("method")
    @classmethod
    def _built_in_names_ignore_case(cls, name: str) -> str:
        return name.strip() if ":" in name else name.strip().casefold().replace("_", "-")


class _SignalFile(SweepFile):
    data: DataSpec


class _FleetFile(SweepFile):
    data: FleetSpec


def schema_of(values: dict[str, Any]) -> type[SweepFile]:
    """Each kind of data has keys of its own."""
    data = values.get("data")
    kind = str(data.get("kind", "flights" if "preset" in data else "")) if isinstance(data, dict) else ""
    return _FleetFile if kind.strip().casefold() in FLEET_KINDS else _SignalFile


def stored(file: SweepFile) -> dict[str, Any]:
    """The file as JSON values that validate again, with its data's preset written out."""
    return file.model_dump(mode="json", exclude={"data": {"preset"}})


def read_sweep_file(path: Path) -> tuple[SweepFile, Document]:
    document = read_yaml(path)
    if not isinstance(document.values, dict):
        raise InputError(
            f"{path} is not a sweep file. It needs at least `method:`, and `data:` with a `path:` under it."
        )
    # A section whose lines are all commented out is an empty one.
    given = {
        key: value for key, value in document.values.items() if value is not None or key not in SweepFile.model_fields
    }
    try:
        file = schema_of(given).model_validate({"name": path.stem} | given)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the more useful of the two.
        first = min(
            error.errors(), key=lambda entry: (entry["loc"] != ("data", "kind"), entry["type"] != "extra_forbidden")
        )
        raise document.error(first["loc"], _explain(first, schema_of(given))) from None

    paths = {name: value for name, value in file.data if isinstance(value, Path)}
    folder = path.resolve().parent
    data = file.data.model_copy(
        update={name: folder / Path(str(value).replace("\\", "/")).expanduser() for name, value in paths.items()}
    )
    return file.model_copy(update={"data": data}), document


def cause_of(entry: Any) -> str:
    """A validation error's cause, worded to follow the name of the setting."""
    if entry["type"] in ("model_type", "dict_type"):
        return "must hold keys, each on its own indented line"
    return str(entry["msg"]).removeprefix("Value error, ").replace("Input should", "must").rstrip(".")


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _explain(entry: Any, schema: type[BaseModel]) -> str:
    keys: Keys = entry["loc"]
    setting = ".".join(key for key in keys if isinstance(key, str) and not re.search(r"[\[(]|^(str|float)$", key))
    if entry["type"] == "missing":
        return f"'{setting}' is missing. Add it."
    if keys == ("data", "kind"):
        return (
            f"there is no kind of data '{entry['input']}'. "
            f"{suggestion(str(entry['input']), (*get_args(Kind), *FLEET_KINDS))}"
        )
    if entry["type"] == "value_error" and isinstance(entry["input"], dict):
        return f"'{setting}' {cause_of(entry)}."
    if entry["type"] != "extra_forbidden":
        return (
            f"'{setting}' is {without_credentials(str(entry['input'])).partition('?')[0][:80]!r}, but "
            f"{cause_of(entry)}."
        )
    key, section = str(keys[-1]), schema
    for name, field in schema.model_fields.items():
        if len(keys) < 3 and (other := _section_in(field.annotation)) and key in other.model_fields:
            return f"unknown key '{setting}'. It belongs under '{name}'."
    if keys == ("data", key) and key in FleetSpec.model_fields:
        return f"'{setting}' is for flights and cycles. Set data.kind, or remove it."
    for above in keys[:-1]:
        if above in section.model_fields:
            section = _section_in(section.model_fields[str(above)].annotation) or section
    return f"unknown key '{setting}'. {suggestion(key, section.model_fields)}"
