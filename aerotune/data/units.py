"""Converts a recorded pressure or temperature to the unit that bins and limits are written in."""

from aerotune.errors import suggestion

# Each unit's quantity, and the factor and offset that take it to pascals or kelvins.
_UNITS = {
    "psi": ("pressure", 6894.757293168, 0.0),
    "pa": ("pressure", 1.0, 0.0),
    "hpa": ("pressure", 1e2, 0.0),
    "kpa": ("pressure", 1e3, 0.0),
    "mpa": ("pressure", 1e6, 0.0),
    "mbar": ("pressure", 1e2, 0.0),
    "bar": ("pressure", 1e5, 0.0),
    "inhg": ("pressure", 3386.389, 0.0),
    "k": ("temperature", 1.0, 0.0),
    "c": ("temperature", 1.0, 273.15),
    "f": ("temperature", 5 / 9, 459.67 * 5 / 9),
}


def conversion(recorded: str | None, wanted: str | None) -> tuple[float, float]:
    """The factor and offset from one unit to the other. Raises ValueError with the cause."""
    if recorded is None or recorded == wanted:
        return 1, 0
    if wanted is None:
        raise ValueError("has a 'recorded_unit', but no 'unit' to convert it to")
    (quantity, factor, offset), (other, other_factor, other_offset) = _look_up(recorded), _look_up(wanted)
    if quantity != other:
        raise ValueError(f"cannot convert {recorded}, a {quantity}, to {wanted}")
    return factor / other_factor, (offset - other_offset) / other_factor


def _look_up(unit: str) -> tuple[str, float, float]:
    key = "".join(unit.casefold().split()).removeprefix("deg").removeprefix("°")
    if key not in _UNITS:
        raise ValueError(f"names the unknown unit '{unit}'. {suggestion(key, _UNITS)}")
    return _UNITS[key]
