"""`streamnb undo`."""

import os
from datetime import datetime, timedelta
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.amounts import DURATION
from streamnb.cli.options import option


class _Time(click.ParamType[datetime]):
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            if value[-1:].lower() in DURATION.units:
                ago = timedelta(milliseconds=DURATION.convert(value, param, ctx))
                return datetime.now().astimezone() - ago
            return datetime.fromisoformat(value).astimezone()
        except (ValueError, OverflowError, click.BadParameter):
            self.fail(
                "expected a time such as 2027-01-31T14:00Z, or how long ago, as in 90m", param, ctx
            )


@click.command()
@options.app_options("journal")
@option("--reporter", metavar="NAME", help="Choose the labels that this reporter gave.")
@option("--key", metavar="KEY", help="Choose the messages with this key, and erase them too.")
@option("--id", metavar="ID", help="Choose the messages with this id, and erase them too.")
@option("--since", type=_Time(),
        help="Choose the labels given from this time on: a time such as 2027-01-31T14:00Z, or how "
             "long ago, as in 90m.")  # fmt: skip
@option("--until", type=_Time(), help="With --since, choose only the labels before this time.")
@option("--yes", is_flag=True, help="Withdraw the labels. Otherwise they are only shown.")
def undo(**given: Any) -> None:
    """Withdraw an app's labels in bulk, inside the label window.

    The workers take the lessons of those labels out of the model. Choose the labels by reporter, by
    key or id, or by time.
    """
    chosen = {name for name in ("reporter", "key", "id", "since") if given[name] is not None}
    since, until = given["since"], given["until"]
    if (len(chosen) != 1 and chosen != {"key", "id"}) or (until and not since):
        raise click.UsageError("give one of --reporter, --key, --id, or --since [--until]")
    if empty := [name for name in chosen if given[name] == ""]:
        raise click.UsageError(f"--{empty[0]} is empty")
    if until and until <= since:
        raise click.UsageError("--until must be later than --since")
    app = options.app_from(given)

    from streamnb.cli.work import undo as work
    from streamnb.engine.entries import Undo

    key = given["key"] and os.fsencode(given["key"])
    times = (time and round(time.timestamp() * 1000) for time in (since, until))
    work.undo(app, Undo(given["reporter"], key, given["id"], *times), given["yes"])
