"""Line charts, as inline SVG."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from streamnb.evaluation.markup import Markup, tag

_WIDTH, _HEIGHT, _LEFT, _TOP, _RIGHT, _BOTTOM = 460, 290, 58, 26, 22, 44


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]  # the first and the last are its ends
    label: Callable[[float], str]
    scale: Callable[[float], float] = float

    def share(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        at, start, end = map(self.scale, (min(max(value, low), high), low, high))
        return (at - start) / (end - start)


class Line(NamedTuple):
    name: str
    points: Iterable[tuple[float, float]]
    style: str  # a class of the style sheet


def percent(value: float) -> str:
    return f"{100 * value:g}%"


def round_ticks(most: float) -> list[float]:
    """From 0 to at least `most`, in up to five steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(most / 5))
    step = next(power * n for n in (1, 2, 5, 10) if most / (power * n) <= 5)
    return [step * i for i in range(math.ceil(most / step) + 1)]


def chart(title: str, x: Axis, y: Axis, lines: Sequence[Line]) -> Markup:
    def across(value: float) -> float:
        return round(_LEFT + x.share(value) * (_WIDTH - _LEFT - _RIGHT), 1)

    def up(value: float) -> float:
        return round(_HEIGHT - _BOTTOM - y.share(value) * (_HEIGHT - _TOP - _BOTTOM), 1)

    parts, floor = [], _HEIGHT - _BOTTOM
    for tick in x.ticks:
        parts.append(tag("path", d=f"M{across(tick)} {_TOP}V{floor}", class_="grid"))
        parts.append(tag("text", x.label(tick), x=across(tick), y=floor + 16, text_anchor="middle"))
    for tick in y.ticks:
        parts.append(tag("path", d=f"M{_LEFT} {up(tick)}H{_WIDTH - _RIGHT}", class_="grid"))
        parts.append(tag("text", y.label(tick), x=_LEFT - 6, y=up(tick) + 4, text_anchor="end"))
    parts.append(tag("text", x.title, x=(_WIDTH + _LEFT) / 2, y=_HEIGHT - 6, text_anchor="middle"))
    turn = f"translate(12 {(floor + _TOP) / 2}) rotate(-90)"
    parts.append(tag("text", y.title, transform=turn, text_anchor="middle"))
    for i, line in enumerate(lines):
        points = " ".join(dict.fromkeys(f"{across(a)},{up(b)}" for a, b in line.points))
        parts.append(tag("polyline", points=points, class_=line.style))
        if line.name:
            parts.append(tag("path", d=f"M{_LEFT + 150 * i} 10h18", class_=line.style))
            parts.append(tag("text", line.name, x=_LEFT + 150 * i + 24, y=14))
    picture = tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("section", tag("h2", title), picture)
