"""What `streamnb undo` does and says."""

from collections import Counter
from datetime import datetime

import click
from msgspec.structs import replace

from streamnb.cli.work.names import reporter_from, shown_name, utf8
from streamnb.engine.entries import LabelState, Name, Undo
from streamnb.engine.records import id_text
from streamnb.errors import InputError
from streamnb.kafka.app import App
from streamnb.models.classifier import AnyModel
from streamnb.service.tools.undo import connect
from streamnb.wording import brief, counted, listing, printable

_SHOWN = 20


def undo(app: App, request: Undo, is_confirmed: bool) -> None:
    request = _checked(request)
    with connect(app) as undoer:
        model, window = undoer.empty_model, undoer.settings.label_window
        if request.reporter and not model.has_reporters:
            raise InputError(f"the {model.kind} model keeps no reporters: undo by key, id or time")
        found, unread = undoer.standing(request), undoer.unread()
        _show(found, model)
        if request.since is not None and request.since < undoer.horizon:
            click.echo(f"Labels from before the label window of {window} stay learned.")
        if unread:
            click.echo("The workers have yet to read some labels. Those that fit will go too.")
        erasure = " and erase the cached messages" if request.erases else ""
        if not is_confirmed:
            click.echo(f"Nothing was changed. Give --yes to withdraw the labels{erasure}.")
        elif undoer.wait(undoer.send(request)):
            erased = ", and erased the cached messages" if request.erases else ""
            click.echo(f"Withdrew {counted(len(found), 'label')}{erased}.")
        else:
            click.echo(
                f"The request is in the labels topic. When a worker gets there, it will withdraw "
                f"the labels{erasure}."
            )


def _checked(request: Undo) -> Undo:
    """With its names as the workers store them."""
    id_ = request.id and id_text(utf8(request.id))
    return replace(request, id=id_, reporter=request.reporter and reporter_from(request.reporter))


def _show(found: list[tuple[Name, LabelState]], model: AnyModel) -> None:
    def kind(state: LabelState) -> str:
        note = " from silence" if state.silent else " waiting" if state.waiting else ""
        return model.class_name(state.label) + note

    for name, state in found[:_SHOWN]:
        given = datetime.fromtimestamp(state.given_at // 1000).astimezone().isoformat()
        by = f", by {brief(state.reporter)}" if state.reporter else ""
        click.echo(printable(f"{given}  {kind(state)}: {shown_name(name)}{by}"))
    if found[_SHOWN:]:
        click.echo(f"... and {len(found) - _SHOWN:,} more")
    kinds = Counter(kind(state) for _, state in found).most_common()
    counts = listing(f"{n:,} {name}" for name, n in kinds)
    click.echo(
        printable(
            f"{counted(len(found), 'label')} to withdraw" + (f": {counts}." if found else ".")
        )
    )
