"""`streamnb review` and `streamnb label`."""

import os
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option

RECENT = 2000

_reporter_option = option(
    "--reporter", metavar="NAME", help="Give labels under this name.  [default: your login name]"
)


@click.command()
@options.app_options("journal")
@_reporter_option
@option("--recent", metavar="N", type=click.IntRange(1, 100_000), default=RECENT, show_default=True,
        help="Choose among the newest N messages.")  # fmt: skip
def review(**given: Any) -> None:
    """Label the recent messages that the model is least sure of, one key for each.

    Messages that are nearly the same are shown once. Space skips a message, u takes back the last
    step, and q quits.
    """
    app = options.app_from(given)

    from streamnb.cli.work import review as work

    work.review(app, given["reporter"], given["recent"])


@click.command()
@options.app_options("journal")
@click.argument("id")
@click.argument("label", required=False)
@_reporter_option
@option("--key", metavar="KEY",
        help="Choose the message with this key, if several have the id. Give '' for a message "
             "that has no key.")  # fmt: skip
@option("--withdraw", is_flag=True, help="Withdraw the message's label. Give no LABEL with this.")
@option("--text", metavar="TEXT", help="Learn this text, if the message is not in the topic.")
@option("--new-class", is_flag=True, help="Allow a LABEL that is not yet a class of the model.")
def label(**given: Any) -> None:
    """Give the message with this ID a label, correct its label, or withdraw it."""
    if given["withdraw"] == (given["label"] is not None):
        raise click.UsageError("give either a LABEL or --withdraw")
    if given["withdraw"] and given["text"] is not None:
        raise click.UsageError("--text goes with a LABEL, and not with --withdraw")
    for name, shown in (("id", "ID"), ("label", "LABEL"), ("text", "--text")):
        if given[name] == "":
            raise click.UsageError(f"{shown} is empty")
    app = options.app_from(given)

    from streamnb.cli.work import label as work

    key = None if given["key"] is None else os.fsencode(given["key"])
    request = work.Request(given["id"], key, given["label"], given["text"], given["new_class"])
    work.label(app, request, given["reporter"])
