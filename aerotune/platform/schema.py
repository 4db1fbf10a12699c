"""`aerotune schema`: a JSON Schema of the sweep file, for editors."""

from typing import Any

from aerotune.platform.sweep_file import SweepFile
from aerotune.search_spaces.ranges import KINDS
from aerotune.trainables.catalogue import BUILT_IN, find_method

_SCALAR = {"type": ["string", "number", "boolean"]}


def _as_written(node: Any) -> Any:
    """YAML editors type scalars by their looks, and a sweep file by their setting. A list of one needs no brackets."""
    if not isinstance(node, dict):
        return [*map(_as_written, node)] if isinstance(node, list) else node
    own = {key: _as_written(value) for key, value in node.items()}
    if own.get("type") == "string" and "enum" not in own:
        return own | _SCALAR
    if own.get("type") in ("number", "integer"):
        return {"anyOf": [own, {"type": "string", "pattern": r"^[+-]?[\d.]+[eE][+-]?\d+$"}]}
    return {"anyOf": [own, own["items"]]} if own.get("type") == "array" else own


def schema() -> dict[str, Any]:
    found: dict[str, Any] = _as_written(SweepFile.model_json_schema())
    sections, ranged = found["$defs"], {"type": "object", "maxProperties": 1, "propertyNames": {"enum": list(KINDS)}}
    found["required"].remove("name")
    found["properties"]["method"] = {"anyOf": [{"enum": list(BUILT_IN)}, {"type": "string", "pattern": ":"}]}
    sections["Test"]["type"] = ["object", "null"]
    sections["FleetSpec"]["properties"]["missing"] = {}
    for part in ("test", "validation"):
        sections["SplitSpec"]["properties"][part] = {"type": ["number", "array"]}
    found["allOf"] = []
    for name in BUILT_IN:
        settings = _as_written(find_method(name).params_type.model_json_schema())["properties"]
        params = {
            "properties": {key: {"anyOf": [own, ranged]} for key, own in settings.items()},
            "additionalProperties": False,
        }
        found["allOf"].append(
            {"if": {"properties": {"method": {"const": name}}}, "then": {"properties": {"params": params}}}
        )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **found}
