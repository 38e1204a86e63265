"""`streamnb export`."""

from pathlib import Path
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.wording import counted


@click.command()
@click.argument("out")
@options.app_options("journal")
@option(
    "--load", metavar="FILE", help="Only for an app with no snapshot yet: the model it began with."
)
@option("--from-checkpoint", metavar="DIR",
        help="If the journal is lost: take the last checkpoint in this --state-dir.")  # fmt: skip
def export(out: str, **given: Any) -> None:
    """Write an app's current model to OUT, from its broker."""
    app = options.app_from(given)

    from streamnb import catalog
    from streamnb.service.tools import export
    from streamnb.service.worker import state

    if given["from_checkpoint"]:
        model = state.newest_model(Path(given["from_checkpoint"]) / app.name)
    else:
        model = export.export(app, catalog.load(given["load"]) if given["load"] else None)
    model.save(out)
    click.echo(f"Saved {counted(model.n_lessons, 'lesson')} to {out}")
