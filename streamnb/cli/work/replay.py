"""The work of `streamnb replay`."""

from collections import Counter
from itertools import chain

import click

from streamnb.cli.faults import BadLabels, Rejects, check_classes
from streamnb.cli.guess import likeliest_model, model_for
from streamnb.cli.inputs import Inputs, open_sources
from streamnb.cli.models import with_facts
from streamnb.cli.options import Given
from streamnb.cli.summary import what_was_read
from streamnb.engine.batch import Batch
from streamnb.engine.offline import delay_labels, in_order
from streamnb.engine.records import MAX_RECORD_BYTES, Message, Reject
from streamnb.io.sources import Sources
from streamnb.kafka.app import App
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import without_costs
from streamnb.service.tools import export, replay
from streamnb.wording import counted, printable


def send(paths: list[str], app: App, given: Given) -> None:
    sent, labelled, rejects, delay = 0, 0, Rejects(), given["label_delay"]
    bad_labels = BadLabels()

    def sendable(message: Message) -> bool:
        nonlocal sent, labelled
        if isinstance(message.x, dict) and message.x.keys() & {"id", model.label_field}:
            cause = f"a feature is named 'id' or {model.label_field!r}; use --ignore-field"
        elif len(replay.encode(message, model)) > MAX_RECORD_BYTES:
            cause = f"too large as JSON: the limit is {MAX_RECORD_BYTES:,} bytes"
        else:
            sent, labelled = sent + 1, labelled + (message.label is not None)
            return True
        rejects.add(Reject(message.record, cause))
        return False

    with open_sources(paths, given) as opened, rejects, bad_labels:
        model = _model_for(opened, app, given)
        inputs = Inputs(opened, given, model, given["keep_ids"])
        _read_through(inputs, model, rejects, bad_labels)
        batches = (Batch.of(list(filter(sendable, batch))) for batch in inputs.batches(None))
        events = (
            chain.from_iterable(batches)
            if delay is None
            else in_order(delay_labels(batches, delay))
        )
        replay.replay(events, model, app, given["rate"])
    for line in what_was_read(inputs):
        click.echo(printable(f"Read {line}"))
    click.echo(
        f"Sent {counted(sent, 'message')} to {app.topic('messages')}, with "
        + counted(labelled, "label")
        + ("" if delay is None else f" to {app.topic('labels')}")
        + (f"; {counted(bad_labels.count, 'bad label')} left out" if bad_labels.count else "")
        + (f"; {counted(rejects.count, 'row')} rejected" if rejects.count else "")
    )


def _model_for(opened: Sources, app: App, given: Given) -> AnyModel:
    if given["model"] or given["load"] or given["target"] or given["settings"]:
        found = model_for(opened, given)
    elif config := export.stored_config(app):
        found = with_facts(config.empty_model(), given)
    else:
        found = likeliest_model(opened, given)
    model: AnyModel = without_costs(found)
    return model


def _read_through(inputs: Inputs, model: AnyModel, rejects: Rejects, bad_labels: BadLabels) -> None:
    """Before anything is sent, so that a file that breaks off or loses a class has no effects."""
    labels = Counter[object]()
    for batch in inputs.batches(rejects):
        labels.update(batch.labels)
        for bad in batch.bad_labels():
            bad_labels.add_label(bad)
    used = Counter({model.class_name(y): n for y, n in labels.items() if y is not None})
    check_classes(model, used, labels.total(), rejects, bad_labels)
