"""Requests' bodies to predictions, through the engine that a worker runs. It never learns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from streamnb.engine.batch import Batch
from streamnb.engine.decoder import Decoder
from streamnb.engine.documents import array_items
from streamnb.engine.layout import Layout, Values
from streamnb.engine.records import Records, Reject
from streamnb.engine.scoring import Extras, Scored, most_at_once, score
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel

TOPIC = "api"  # in a prediction's source, whose offset is the message's place in its request
MAX_MESSAGES = 10_000

_PART = 500


class Answers(NamedTuple):
    """For some messages: the predictions as lines of JSON, and why any others have none."""

    lines: bytes
    verdicts: list[str | None]
    causes: dict[int, str]  # by the message's place


class Judge:
    def __init__(self, model: AnyModel, layout: Layout, extras: Extras) -> None:
        self.model, self._extras = model, extras
        self._layout = replace(layout, id_from_key=False, inline_labels=False)
        self._decoders = {layout.values: Decoder(self._layout, model)}

    @property
    def values(self) -> Values:
        """What a message is, where its request does not say."""
        return self._layout.values

    def each(self, messages: list[bytes], kind: Values) -> Answers:
        """Messages that each came in a request of their own."""
        return self._answers(messages, [0] * len(messages), kind)

    def array(self, body: bytes) -> Answers:
        """Raises `InputError` if it is no JSON array, or is too long."""
        messages, most = array_items(body), most_at_once(self.model, self._extras)
        if len(messages) > (most := min(most, MAX_MESSAGES)):
            raise InputError(f"too large: {len(messages):,} messages, and the limit is {most:,}")
        return self._answers(messages, list(range(len(messages))), "json")

    def _answers(self, messages: list[bytes], offsets: list[int], kind: Values) -> Answers:
        """A record's time is its place, by which a reject is known."""
        n = len(messages)
        records = Records([TOPIC] * n, [0] * n, offsets, list(range(n)), [None] * n, [*messages])
        batch, rejects = self._decoder(kind).messages(records)
        lines, verdicts = [], []
        for result in self._scored(batch):
            if isinstance(result, Reject):
                rejects.append(result)
            else:
                lines.append(result.encoded())
                verdicts += result.verdicts
        return Answers(b"".join(lines), verdicts, {r.record.time: r.cause for r in rejects})

    def _scored(self, batch: Batch) -> Iterator[Scored | Reject]:
        """The lock keeps the classes as they are. Others get their turn between the parts."""
        for start in range(0, len(batch), _PART):
            with self.model.lock:
                results = list(score(self.model, self._extras, batch[start : start + _PART]))
            yield from results

    def _decoder(self, kind: Values) -> Decoder:
        if kind not in self._decoders:
            self._decoders[kind] = Decoder(replace(self._layout, values=kind), self.model)
        return self._decoders[kind]
