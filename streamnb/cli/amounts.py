"""Options that take a number with a unit, such as `7d` or `500MB`."""

import re
from typing import Any

import click


class _Amount(click.ParamType[int]):
    def __init__(self, name: str, units: dict[str, int]) -> None:
        self.name, self.units = name, units

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        units = {unit.lower(): factor for unit, factor in self.units.items()}
        found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", str(value).lower())
        if not found or found[2] not in units or not float(found[1]):
            self.fail(f"expected a number above 0 and a unit ({', '.join(self.units)})", param, ctx)
        return round(float(found[1]) * units[found[2]])


DURATION = _Amount("duration", {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000})
SIZE = _Amount("size", {"kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12})
