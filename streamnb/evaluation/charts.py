"""Charts of lines and shaded areas, as inline SVG."""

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


class Box(NamedTuple):
    x: tuple[float, float]
    y: tuple[float, float]
    opacity: float = 1


class Shading(NamedTuple):
    name: str
    boxes: Sequence[Box]
    style: str


def percent(value: float) -> str:
    return f"{100 * value:g}%"


def round_ticks(most: float) -> list[float]:
    """From 0 to at least `most`, in up to five steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(most / 5))
    step = next(power * n for n in (1, 2, 5, 10) if most / (power * n) <= 5)
    return [step * i for i in range(math.ceil(most / step) + 1)]


def chart(
    title: str, x: Axis, y: Axis, lines: Sequence[Line],
    shadings: Sequence[Shading] = (), note: str = "",
) -> Markup:  # fmt: skip
    def across(value: float) -> float:
        return round(_LEFT + x.share(value) * (_WIDTH - _LEFT - _RIGHT), 1)

    def up(value: float) -> float:
        return round(_HEIGHT - _BOTTOM - y.share(value) * (_HEIGHT - _TOP - _BOTTOM), 1)

    parts, floor = [], _HEIGHT - _BOTTOM
    for i, shading in enumerate((each for each in shadings if each.boxes), len(lines)):
        boxes = (_rect(map(across, b.x), map(up, b.y), b.opacity) for b in shading.boxes)
        key = _LEFT + 150 * i
        parts.append(tag("g", *boxes, _rect((key, key + 18), (4, 16), 1), class_=shading.style))
        parts.append(tag("text", shading.name, x=key + 24, y=14))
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
    return tag("section", tag("h2", title), picture, tag("p", note) if note else "")


def _rect(xs: Iterable[float], ys: Iterable[float], opacity: float) -> Markup:
    """It is never too narrow to be seen."""
    (left, right), (top, bottom) = sorted(xs), sorted(ys)
    size = {"width": round(max(right - left, 1), 1), "height": round(bottom - top, 1)}
    return tag("rect", x=left, y=top, **size, opacity=round(opacity, 2))
