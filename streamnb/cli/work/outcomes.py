"""What came of a label, in a sentence."""

from streamnb.cli.work.names import shown_class
from streamnb.service.tools.labeller import Fate, Labeller, Outcome, real_label
from streamnb.wording import brief


def told(outcome: Outcome, label: str | None, labeller: Labeller) -> str:
    """A `label` of `None` is a withdrawal."""
    (fate, before, after), name_of = outcome, labeller.model.class_name
    what = "the withdrawal" if label is None else f"the label {shown_class(label)}"
    if fate == Fate.UNREAD:
        return f"The broker has {what}. No worker has read it yet."
    if fate == Fate.WAITING:
        return f"A worker has read {what}, but does not have its message. The label waits for that."
    if fate == Fate.REJECTED:
        topic = labeller.app.cluster.app.topic("rejected")
        return f"A worker has rejected {what}. The topic {topic} has the cause."
    assert after
    if fate == Fate.OUTRANKED:
        by = f" by {brief(after.reporter)}" if after.reporter else ""
        return f"The label {shown_class(name_of(after.label))}{by} outranks {what}."
    if (old := real_label(before)) is None:
        return f"A worker has {'taken' if label is None else 'learned'} {what}."
    if label is None:
        return f"A worker has withdrawn the label {shown_class(name_of(old))}."
    if old == after.label:
        return f"A worker has read {what}, which the message had already."
    return f"A worker has learned {what}, in place of {shown_class(name_of(old))}."
