"""The space that a sweep searches: its preset, fitted to the data, under the file's own `params`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Annotated, Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from aerotune.errors import suggestion
from aerotune.platform.sweep_file import cause_of
from aerotune.platform.yaml_text import Document, Keys
from aerotune.search_spaces.ranges import Range, Space, Value, fixed, parse, searched
from aerotune.trainables.contract import Method, Params


@cache
def _adapter(params_type: type[Params], name: str) -> TypeAdapter[Any]:
    field = params_type.model_fields[name]
    kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))


def _convert(params_type: type[Params], name: str, written: object) -> Value:
    readings = [written]
    if isinstance(written, str):
        readings.append(written.strip().casefold())
        with suppress(ValueError):
            readings.append(float(written))
    errors = []
    for reading in readings:
        try:
            value: Value = _adapter(params_type, name).validate_python(reading)
        except ValidationError as error:
            errors.append(error.errors()[0])
        else:
            return value
    raise ValueError(f"{str(written)[:80]!r} is not valid: {cause_of(errors[0]).replace('must', 'it must', 1)}")


def read_space(method: Method[Any], written: Mapping[str, Any], document: Document, at: Keys) -> Space:
    """Check settings in the range grammar against the method's types. `at` is their place in the file."""
    space: Space = {}
    for name, entry in written.items():
        setting = f"{'.'.join(key for key in at if isinstance(key, str))}.{name}"
        if name not in method.params_type.model_fields:
            raise document.error(
                (*at, name), f"unknown key '{setting}'. {suggestion(name, method.params_type.model_fields)}"
            )
        try:
            space[name] = parse(entry, partial(_convert, method.params_type, name))
        except ValueError as error:
            raise document.error((*at, name), f"'{setting}': {error}.") from None
    return space


def published_values(method: Method[Any]) -> dict[str, Value]:
    fields = method.params_type.model_fields
    return {
        name: field.get_default(call_default_factory=True) for name, field in fields.items() if not field.is_required()
    }


def fit_to_data(method: Method[Any], preset: Space, own: Space, problem: Any) -> Space:
    """Every setting's value or range. The preset loses the choices that typical recordings are too short for."""
    unused = set(method.unused(problem))
    layered = {**published_values(method), **preset, **method.defaults_for(problem), **own}
    space = {name: entry for name, entry in layered.items() if name not in unused}
    least = corner(method, space, problem, min)
    for name, entry in searched(space).items():
        if name not in own and entry.kind == "choice":
            usable = [v for v in entry.values if samples_needed(method, least | {name: v}, problem) <= problem.length]
            space[name] = Range("choice", tuple(usable)) if len(usable) > 1 else next(iter(usable), least[name])
    return space


def typical_values(method: Method[Any], space: Space) -> dict[str, Value]:
    """One point of the space: the paper's value where a range has it, and otherwise the range's first."""
    published = published_values(method)
    return fixed(space) | {
        name: published[name] if name in published and published[name] in entry else entry.values[0]
        for name, entry in searched(space).items()
    }


def samples_needed(method: Method[Any], values: Mapping[str, Value], problem: Any) -> int:
    return method.samples_needed(method.params_type.model_construct(None, **values), problem)


def corner(method: Method[Any], space: Space, problem: Any, pick: Callable[..., Value]) -> dict[str, Value]:
    """The settings that need the shortest (`min`) or the longest (`max`) recording."""
    values = fixed(space) | {name: entry.values[0] for name, entry in searched(space).items()}
    for name, entry in searched(space).items():
        needs = {value: samples_needed(method, values | {name: value}, problem) for value in entry.values}
        values[name] = pick(needs, key=needs.__getitem__)
    return values
