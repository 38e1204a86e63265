"""`streamnb replay`."""

from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.cli.run import SAMPLE


@click.command()
@click.argument("files", nargs=-1)
@options.app_options("messages", "labels")
@options.partitions_option
@option("--sample", is_flag=True, help="Send the demo's model-written sample.")
@option("--rate", metavar="R", type=click.FloatRange(min=0.001),
        help="Send at most R messages a second.")  # fmt: skip
@option("--keep-ids", is_flag=True, help="Send the rows' own ids, where they have them.")
@options.model_options
@options.file_options
def replay(files: tuple[str, ...], **given: Any) -> None:
    """Send the rows of FILES to an app's topics.

    A row's id is made from its file's contents and its line, so a file that is sent twice teaches
    only once. The columns are read as --model needs them. Without --model, they are read for the
    app's own model, if a worker has served the app.
    """
    paths = [*files, *([str(SAMPLE)] if given["sample"] else [])]
    if not (paths or given["ham"] or given["spam"]):
        raise click.UsageError("Give FILES to send, or --sample.")
    app = options.app_from(given)

    from streamnb.cli.work.replay import send

    send(paths, app, given)
