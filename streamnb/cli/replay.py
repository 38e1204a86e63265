"""`streamnb replay`."""

from collections.abc import Iterator
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.cli.run import SAMPLE
from streamnb.cli.terminal import counted


@click.command()
@click.argument("files", nargs=-1)
@options.app_options("messages", "labels")
@options.partitions_option
@option("--sample", is_flag=True, help="Send the demo's model-written sample.")
@option("--rate", metavar="R", type=click.FloatRange(min=0.001), help="Messages a second, at most.")
@option("--keep-ids", is_flag=True, help="Send the rows' own ids, where they have them.")
@options.file_options
def replay(files: tuple[str, ...], **given: Any) -> None:
    """Send the rows of FILES to an app's topics.

    A row's id is a digest of its file and its line, so a file sent twice teaches once.
    """
    paths = [*files, *([str(SAMPLE)] if given["sample"] else [])]
    if not paths:
        raise click.UsageError("Give FILES to send, or --sample.")
    app = options.app_from(given)

    from streamnb import catalog
    from streamnb.cli.inputs import open_inputs
    from streamnb.kafka import replay
    from streamnb.stream.decoder import MAX_RECORD_BYTES
    from streamnb.stream.offline import delay_labels
    from streamnb.stream.records import Message, Reject

    model, sent, labelled = catalog.create("spam", {}), 0, 0

    def sendable() -> Iterator[Message]:
        nonlocal sent, labelled
        for message in inputs:
            if len(replay.encode(message, model)) > MAX_RECORD_BYTES:
                cause = f"too large as JSON: the limit is {MAX_RECORD_BYTES:,} bytes"
                inputs.reject(Reject(message.record, cause))
            else:
                sent, labelled = sent + 1, labelled + (message.label is not None)
                yield message

    with open_inputs(paths, given, model, own_ids=given["keep_ids"]) as inputs:
        inputs.check()
        delay = given["label_delay"]
        events = sendable() if delay is None else delay_labels(sendable(), delay)
        replay.replay(events, model, app, given["rate"])
    click.echo(
        f"Sent {counted(sent, 'message')} to {app.topic('messages')}, with "
        + counted(labelled, "label")
        + ("" if delay is None else f" to {app.topic('labels')}")
        + (f"; {counted(inputs.rejected, 'row')} rejected" if inputs.rejected else "")
    )
