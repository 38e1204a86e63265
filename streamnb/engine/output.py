"""What the label join gives for a batch."""

from dataclasses import dataclass, field

import msgspec

from streamnb.engine.entries import Entry, LabelState
from streamnb.engine.records import BadLabel, Reject
from streamnb.engine.scoring import Scored
from streamnb.models.classifier import AnyModel


class Tally(msgspec.Struct):
    """How the first predictions compare with the labels as they now stand."""

    judged: int = 0
    errors: int = 0

    def count(self, state: LabelState, model: AnyModel, sign: int) -> None:
        if state.taught and state.verdict is not None and not state.silent:
            self.judged += sign
            self.errors += sign * (state.verdict != model.class_name(state.label))


@dataclass
class Output:
    """All that a batch gave. It is committed whole, or not at all."""

    scored: list[Scored] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    silent_retracted: int = 0  # of the entries, those where silence gave way

    def extend(self, more: "Output") -> None:
        self.scored += more.scored
        self.rejects += more.rejects
        self.entries += more.entries
        self.silent_retracted += more.silent_retracted

    @property
    def bad_labels(self) -> list[BadLabel]:
        return [bad for scored in self.scored for bad in scored.batch.bad_labels()]
