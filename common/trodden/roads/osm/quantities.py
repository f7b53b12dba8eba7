"""Speeds, lengths, weights and durations as mappers write them. What cannot be read is None."""

import re
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from trodden.roads.osm.countries import legal_speed_kmh

_NUMBER = r"(\d{1,6}(?:[.,]\d{1,20})?)"
_MPH = 1.609344
_KMH_PER_UNIT = {"": 1.0, "km/h": 1.0, "kmh": 1.0, "kph": 1.0, "mph": _MPH, "knots": 1.852}
_M_PER_UNIT = {"": 1.0, "m": 1.0, "cm": 0.01, "ft": 0.3048, "feet": 0.3048, "'": 0.3048}
_T_PER_UNIT = {
    **dict.fromkeys(("", "t", "tonne", "tonnes", "metric tonne"), 1.0),
    **dict.fromkeys(("st", "ton", "tons"), 0.90718),
    **dict.fromkeys(("lb", "lbs"), 0.00045359),
    "lt": 1.01605,
    "kg": 0.001,
}

_WALKING_KMH = 7.0
# The limit on each kind of road that a code such as DE:rural names: the usual one, then those of
# the countries where it is neither that nor the one in the table of legal speeds.
_ZONES_KMH: dict[str, tuple[float, dict[str, float]]] = {
    "urban": (50, {"ar": 40, "es": 50, "ph": 40}),
    "rural": (90, {"ph": 80, "tw": 70}),
    "trunk": (110, dict.fromkeys(("at", "ch", "nl", "ro"), 100) | {"es": 90, "tw": 80}),
    "motorway": (130, {"be": 120, "fi": 120}),
    "living_street": (20, {"at": _WALKING_KMH, "de": _WALKING_KMH}),
    "bicycle_road": (30, {}),
    "walk": (_WALKING_KMH, {}),
    "nsl_single": (60 * _MPH, {}),
    "nsl_dual": (70 * _MPH, {}),
    "nsl_restricted": (30 * _MPH, {}),
}


@lru_cache(1024)
def speed_kmh(text: str) -> float | None:
    """`50`, `30 mph`, `DE:rural`, `DE:zone30` or `walk`. Of a list, the first."""
    text = text.split(";")[0].strip().lower()
    country, _, zone = text.partition(":") if ":" in text else ("", "", text)
    if zone in _ZONES_KMH:
        usual, elsewhere = _ZONES_KMH[zone]
        legal_kmh = legal_speed_kmh("gb" if country == "uk" else country, zone)
        return elsewhere.get(country[:2]) or legal_kmh or usual
    unit = " mph" if country in ("gb", "uk", "us") else ""
    return _amount(zone.removeprefix("zone").lstrip(":") + unit, _KMH_PER_UNIT)


@lru_cache(1024)
def length_m(text: str) -> float | None:
    """`3.5`, `3.5 m` or `11'6"`."""
    if found := re.fullmatch(r"(\d{1,3})\s*(?:'|ft)\s*(\d{1,2})\s*(?:\"|''|in)?", text.strip()):
        return 0.3048 * int(found[1]) + 0.0254 * int(found[2])
    return _amount(text, _M_PER_UNIT)


def weight_t(text: str) -> float | None:
    """`7.5`, `7.5 t`, `3500 kg`, `10 st` or `6000 lbs`."""
    return _amount(text, _T_PER_UNIT)


def duration_s(text: str) -> float | None:
    """Minutes, `hh:mm`, `hh:mm:ss`, or ISO 8601 as in `PT3H`."""
    if (text := text.strip().upper()).startswith("P"):
        with suppress(ValidationError):
            return TypeAdapter(timedelta).validate_python(text).total_seconds() or None
    if not re.fullmatch(r"\d{1,4}(:\d\d){0,2}", text):
        return None
    units = (3600, 60, 1) if ":" in text else (60,)
    return sum(int(part) * unit for part, unit in zip(text.split(":"), units, strict=False)) or None


def _amount(text: str, per_unit: dict[str, float]) -> float | None:
    found = re.fullmatch(rf"{_NUMBER}\s*(.*)", text.strip().lower())
    if not found or found[2] not in per_unit:
        return None
    # A comma before three digits marks thousands, as in 10,000 lbs.
    number = re.sub(r",(?=\d{3}$)", "", found[1]).replace(",", ".")
    return float(number) * per_unit[found[2]] or None
