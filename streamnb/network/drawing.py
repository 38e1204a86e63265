"""A picture of a network: parents above children, each variable a box with its marginal."""

import io
import logging
import os
import threading
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, BinaryIO

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from streamnb.errors import InputError
from streamnb.network import graph
from streamnb.persistence.atomic import replacing
from streamnb.wording import clipped, counted, printable

_WIDTH, _LINE, _GAP_ACROSS, _GAP_DOWN = 1.7, 0.2, 0.25, 0.65  # inches
_MOST_STATES, _MOST_PIXELS = 8, 12_000
_FONTS = ["DejaVu Sans", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei"]
_DRAWING = threading.Lock()  # Matplotlib's settings and the warning filters are the process's
_COLOURS = {
    None: ("#27496d", "#bcd7f2"),
    "observed": ("#9a4b00", "#ffd9a8"),
    "soft": ("#6b3f8f", "#dfcbf0"),
    "set": ("#1f6b3a", "#bfe6c9"),
}

Row = tuple[str, str, float]  # a label, a figure, and the length of its bar


@dataclass(frozen=True, repr=False)
class Picture:
    """A network's marginals as they were when it was made. A notebook shows it.

    `told` says which variables were `observed`, had `soft` evidence, or were `set`.
    """

    parents: dict[str, list[str]]
    marginals: dict[str, dict[Any, float]]
    discrete: set[str]
    told: dict[str, str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file.

        Parameters
        ----------
        path
            The file, whose suffix must be `.svg` or `.png`.
        """
        kind = Path(path).suffix.lower().removeprefix(".")
        if kind not in ("svg", "png") or not self.parents:
            raise InputError(
                f"{os.fspath(path)}: a picture needs a variable, and must be .svg or .png"
            )
        with replacing(path) as file:
            _render(self, file, kind)

    def svg(self) -> str | None:
        """The picture as SVG text, or `None` if the network has no variable."""
        if not self.parents:
            return None
        _render(self, file := io.BytesIO(), "svg")
        return file.getvalue().decode()

    _repr_svg_ = svg

    def __repr__(self) -> str:
        return f"Picture({counted(len(self.parents), 'variable')})"


def _render(picture: Picture, file: BinaryIO, kind: str) -> None:
    parents, told = picture.parents, picture.told
    rows = {name: _rows(picture.marginals[name], name in picture.discrete) for name in parents}
    layers, corners, top = _layers(parents), {}, 0.1
    width = max(map(len, layers)) * (_WIDTH + _GAP_ACROSS)
    for layer in layers:
        for i, name in enumerate(layer):
            corners[name] = (i + 0.5) * width / len(layer) - _WIDTH / 2, top
        top += _LINE * (1 + max(len(rows[name]) for name in layer)) + _GAP_DOWN
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # it reports each fallback
    installed = {font.name for font in font_manager.fontManager.ttflist}
    style: Any = {"font.family": [font for font in _FONTS if font in installed], "font.size": 8}
    style |= {"svg.fonttype": "none", "text.parse_math": False}
    with _DRAWING, matplotlib.rc_context(style):
        figure = Figure((width, height := top - _GAP_DOWN + 0.1))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        axes.axis("off")
        for parent, child in ((p, name) for name in parents for p in parents[name]):
            (x0, y0), (x1, y1) = corners[parent], corners[child]
            ends = (x0 + _WIDTH / 2, y0 + _LINE * (1 + len(rows[parent]))), (x1 + _WIDTH / 2, y1)
            _arrow(axes, *ends, is_cut=told.get(child) == "set")
        for name, (x, y) in corners.items():
            _box(axes, x, y, name, rows[name], told.get(name))
        with warnings.catch_warnings():
            if kind == "svg":  # there the viewer's fonts draw the text
                warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(file, format=kind, dpi=min(130, _MOST_PIXELS / max(width, height)))


def _rows(marginal: dict[Any, float], is_discrete: bool) -> list[Row]:
    if not is_discrete:
        return [(label, f"{value:.4g}", 0) for label, value in marginal.items()]
    shown = set(sorted(marginal, key=lambda state: -marginal[state])[:_MOST_STATES])
    return [(str(state), f"{p:.1%}", p) for state, p in marginal.items() if state in shown]


def _layers(parents: dict[str, list[str]]) -> list[list[str]]:
    """Each variable just above its highest child, and across, near its neighbours."""
    order, depth = graph.parents_first(parents), dict[str, int]()
    children = {name: [c for c in order if name in parents[c]] for name in order}
    for name in order:
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
    for name in reversed(order):
        depth[name] = min((depth[child] - 1 for child in children[name]), default=depth[name])
    layers = defaultdict(list)
    for name in order:
        layers[depth[name]].append(name)
    across = dict.fromkeys(order, 0.5)
    for layer in [layers[level] for level in sorted(layers)] * 8:
        layer.sort(key=lambda n: fmean(across[m] for m in parents[n] + children[n] or [n]))
        across |= {name: (i + 0.5) / len(layer) for i, name in enumerate(layer)}
    return [layers[level] for level in sorted(layers)]


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], is_cut: bool) -> None:
    """One that skips a layer is bent, and drawn over the boxes, so that it seems to end at none."""
    bend = f"arc3,rad={0.15 if end[1] - start[1] > 2 * _GAP_DOWN + 2 * _LINE else 0}"
    arrow = FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=9, connectionstyle=bend)
    arrow.set(color="#556", alpha=0.6, linewidth=0.8, zorder=2, linestyle=":" if is_cut else "-")
    axes.add_patch(arrow)


def _box(axes: Axes, x: float, y: float, name: str, rows: list[Row], told: str | None) -> None:
    dark, light = _COLOURS[told]
    axes.add_patch(Rectangle((x, y), _WIDTH, _LINE * (1 + len(rows)), fc="white", ec=dark))
    axes.add_patch(Rectangle((x, y), _WIDTH, _LINE, color=dark))
    title = f"do({_short(name, 20)})" if told == "set" else _short(name, 24)
    axes.text(x + _WIDTH / 2, y + _LINE / 2, title, c="white", ha="center", va="center")
    for i, (label, figure, bar) in enumerate(rows, 1):
        middle = y + _LINE * (i + 0.5)
        corner = x + 0.02, middle - _LINE * 0.4
        axes.add_patch(Rectangle(corner, (_WIDTH - 0.04) * bar, _LINE * 0.8, fc=light))
        axes.text(x + 0.05, middle, _short(label, 17), va="center")
        axes.text(x + _WIDTH - 0.05, middle, figure, ha="right", va="center")


def _short(text: str, limit: int) -> str:
    return clipped(printable(text), limit)
