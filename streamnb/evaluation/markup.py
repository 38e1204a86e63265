"""HTML in which a plain string is always text. Only `tag` makes markup."""

import html
from collections.abc import Iterable

from streamnb.wording import printable


class Markup(str):
    __slots__ = ()


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """`class_` is written `class`, and `stroke_width` is `stroke-width`."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    inside = "".join(
        c if isinstance(c, Markup) else html.escape(printable(str(c))) for c in children
    )
    return Markup(f"<{name}{listed}>{inside}</{name}>")


def table(head: Iterable[object], rows: Iterable[Iterable[object]]) -> Markup:
    """A row's first cell heads it. A cell that is already a `td` is kept."""

    def row(cells: Iterable[object]) -> Markup:
        first, *rest = cells
        made = (c if isinstance(c, Markup) and c.startswith("<td") else tag("td", c) for c in rest)
        return tag("tr", tag("th", first, scope="row"), *made)

    heading = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in head)))
    return tag("div", tag("table", heading, tag("tbody", *map(row, rows))), class_="scroll")
