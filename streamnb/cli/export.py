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
@option("--load", metavar="FILE",
        help="Give the model file that the app began with. This is needed only if the app has no "
             "snapshot yet.")  # fmt: skip
@option("--from-checkpoint", metavar="DIR",
        help="Take the latest checkpoint in this --state-dir, if the journal is lost.")  # fmt: skip
def export(out: str, **given: Any) -> None:
    """Read an app's current model from its broker, and save it as the file OUT."""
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
