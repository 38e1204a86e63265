"""What `streamnb label` does and says."""

from difflib import get_close_matches
from typing import Any, NamedTuple

import click

from streamnb.cli.work.names import reporter_from, shown_class, shown_key, shown_name, utf8
from streamnb.cli.work.outcomes import told
from streamnb.engine.entries import Name
from streamnb.engine.records import Message, id_text
from streamnb.errors import InputError
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import despite_trims
from streamnb.models.classifier import AnyModel
from streamnb.models.spam.spam_filter import SpamFilter
from streamnb.service.tools.labeller import Fate, Labeller, address_of
from streamnb.service.tools.replica import Replica
from streamnb.service.tools.served import ServedApp
from streamnb.service.tools.standing import Address
from streamnb.wording import brief, listing

_WAIT_SECONDS = 10
_KEYS_SHOWN = 10


class Request(NamedTuple):
    id: str
    key: bytes | None  # empty for a message that has none
    label: str | None  # or else it is a withdrawal
    text: str | None
    may_be_new: bool


def label(app: App, request: Request, reporter: str | None) -> None:
    for text in (id_text(request.id), request.label, request.text):
        utf8(text or "")
    reporter = reporter_from(reporter)
    with Cluster(app) as cluster:
        served = ServedApp(cluster)
        model = served.empty_model
        if not isinstance(model, SpamFilter):  # any other has its classes and features from lessons
            model = despite_trims(lambda: Replica(cluster).model)
        if request.text and model.reads == "fields":
            raise InputError(f"the {model.kind} model reads fields, so it cannot learn --text")
        name = request.label and _class_name(model, request.label, request.may_be_new)
        labeller = Labeller(served, model, reporter, only=request.id)
        to, xs = _find(labeller, request)
        outcome = labeller.send(to, name, _WAIT_SECONDS, request.text)
    said = f"{shown_name(to.name)}: {told(outcome, name, labeller)}"
    if outcome.fate in (Fate.OUTRANKED, Fate.REJECTED):
        raise InputError(said)
    click.echo(said)
    if any(x != xs[0] for x in xs):
        click.echo("Several messages have this id and key. A label goes to the first of them.")
    is_used = outcome.fate == Fate.TAKEN and outcome.after and outcome.after.alone
    if request.text and not is_used and (xs or outcome.fate == Fate.TAKEN):
        click.echo("The topic has the message. The label goes to that, and not to --text.")
    elif request.text and outcome.before and outcome.before.alone:
        click.echo("This id had a text already. The label goes to that one, and not to --text.")


def _class_name(model: AnyModel, label: str, may_be_new: bool) -> str:
    y, known = model.read_label(label), model.class_names
    if y in model.classes or may_be_new:
        return model.class_name(y)
    if close := get_close_matches(label, known, 1):
        hint = f"did you mean {shown_class(close[0])}?"
    else:
        hint = f"it has {listing(map(shown_class, known)) or 'none yet'}."
    raise InputError(f"the model has no class {brief(label)}: {hint} To add it, give --new-class")


def _find(labeller: Labeller, request: Request) -> tuple[Address, list[Any]]:
    """Where the label goes, and the contents of the topic's messages with that name."""
    app, standing, id_, key = labeller.app, labeller.standing, request.id, request.key
    found = labeller.with_id(id_, key)
    held = [m for m in found if m.record.time >= app.horizon and not standing.is_erased(m)]
    places = list(map(address_of, held))
    places += [at for at in standing.addresses(id_) if not held or at.name.key == key]
    keys = list(dict.fromkeys(at.name.key for at in places))
    if key is None and len(keys) > 1:
        raise InputError(f"the id {brief(id_)} is under {_listed(keys)}: choose one with --key")
    for wanted in keys if key is None else (key, b""):  # a label's key may be one that it lacks
        if wanted in keys:
            to = next(at for at in places if at.name.key == wanted)
            return to, [message.x for message in held if Name.of(message) == to.name]
    if not request.text:
        raise InputError(_why_not(labeller, request, keys, found))
    if app.settings.layout.id_from_key and key not in (None, id_.encode()):
        raise InputError("this app takes its ids from keys: leave out --key")
    return labeller.address_for(Name(id_, id_.encode() if key is None else key)), []


def _why_not(labeller: Labeller, request: Request, keys: list[bytes], found: list[Message]) -> str:
    id_, app = brief(request.id), labeller.app
    window = f"the label window of {app.settings.label_window}".removesuffix(", 0:00:00")
    if keys:
        return f"the id {id_} is not under that key, but under {_listed(keys)}"
    if found and labeller.standing.is_erased(found[0]):
        return f"the message with the id {id_} was erased by `streamnb undo`"
    if found:
        return f"the message with the id {id_} is older than {window}"
    may_teach = request.label and labeller.model.reads != "fields"
    hint = ". To teach on a message that is not there, give --text" if may_teach else ""
    return f"{app.cluster.app.topic('messages')} has no message with the id {id_} in {window}{hint}"


def _listed(keys: list[bytes]) -> str:
    return f"the key{'s' * (len(keys) > 1)} {listing(map(shown_key, keys), _KEYS_SHOWN)}"
