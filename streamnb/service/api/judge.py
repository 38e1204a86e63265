"""Requests' bodies to predictions, through the engine that a worker runs. It never learns."""

from dataclasses import replace
from typing import NamedTuple

from streamnb.engine.decoder import Decoder
from streamnb.engine.documents import array_items
from streamnb.engine.layout import Layout, Values
from streamnb.engine.records import Records, Reject
from streamnb.engine.scoring import Extras, most_at_once, score
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel

TOPIC = "api"  # in a prediction's source, whose offset is the message's place in its request
MAX_MESSAGES = 10_000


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
        with self.model.lock:  # the follower's thread may bring a class at any time
            results = list(score(self.model, self._extras, batch))
        lines, verdicts = [], []
        for result in results:
            if isinstance(result, Reject):
                rejects.append(result)
            else:
                lines.append(result.encoded())
                verdicts += result.verdicts
        return Answers(b"".join(lines), verdicts, {r.record.time: r.cause for r in rejects})

    def _decoder(self, kind: Values) -> Decoder:
        if kind not in self._decoders:
            self._decoders[kind] = Decoder(replace(self._layout, values=kind), self.model)
        return self._decoders[kind]
