"""`streamnb watch`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.wording import counted, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from streamnb.service.tools.watch import View


@click.command()
@options.app_options("messages", "predictions")
@option("--once", is_flag=True, help="Show the view as it stands, and stop.")
def watch(**given: Any) -> None:
    """Show an app's verdicts, rate and running accuracy, live. Ctrl-C stops it."""
    from rich.console import Console
    from rich.live import Live

    from streamnb.service.tools import watch

    app, console = options.app_from(given), Console(markup=False, highlight=False, emoji=False)
    views = watch.watch(app)
    with suppress(KeyboardInterrupt):
        if given["once"]:
            console.print(_panel(app.name, next(views)))
        elif console.is_terminal:
            with Live(_panel(app.name, next(views)), console=console, auto_refresh=False) as live:
                for view in views:
                    live.update(_panel(app.name, view), refresh=True)
        else:
            shown = None
            for view in views:
                if (line := "; ".join(_headlines(view))) != shown:
                    click.echo(shown := line)


def _headlines(view: "View") -> list[str]:
    accuracy = "no labelled predictions yet"
    if view.judged:
        accuracy = (
            f"accuracy {1 - view.errors / view.judged:.2%} "
            f"({counted(view.errors, 'error')} in {view.judged:,} labelled)"
        )
    verdicts = [f"{n:,} {printable(name or 'none')}" for name, n in view.verdicts.most_common()]
    return [
        f"{view.rate:,.0f} messages a second, {view.lag:,} behind",
        accuracy,
        f"while watching: {', '.join(verdicts) or 'no new verdicts'}",
    ]


def _panel(name: str, view: "View") -> "RenderableType":
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column("verdict")
    table.add_column("probability", justify="right")
    table.add_column("lessons", justify="right")
    table.add_column("id", no_wrap=True, max_width=45)
    for each in view.recent:
        verdict = each.prediction or "none"
        table.add_row(
            Text(printable(verdict), style="red" if verdict == "spam" else ""),
            f"{max(each.proba.values(), default=0):.3f}",
            f"{each.lessons:,}",
            Text(printable(each.id)),
        )
    return Group(Text(name, style="bold"), *map(Text, _headlines(view)), Text(), table)
