"""Requests' bodies to predictions, through the engine that a worker runs. It never learns."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from streamnb.engine.batch import Batch
from streamnb.engine.decoder import Decoder
from streamnb.engine.documents import array_items
from streamnb.engine.framing import Schemas
from streamnb.engine.layout import Layout, Values
from streamnb.engine.records import Prediction, Record, Records, Reject, Source, position
from streamnb.engine.scoring import Extras, Scored, lone_prediction, most_at_once, score
from streamnb.errors import InputError
from streamnb.models.classifier import AnyModel

TOPIC = "api"  # in a prediction's source, whose offset is the message's place in its request
MAX_MESSAGES = 10_000

_PART_SECONDS = 0.002
_ALONE, _NO_ID = Source(TOPIC, 0, 0), position(Record(TOPIC, 0, 0, 0, None, None))


@dataclass
class Answers:
    """For some messages: the predictions as lines of JSON, and why any others have none."""

    lines: list[bytes] = field(default_factory=list)  # several in each
    verdicts: list[str | None] = field(default_factory=list)
    causes: dict[int, str] = field(default_factory=dict)  # by the message's place

    def add(self, result: Scored | Reject) -> None:
        if isinstance(result, Reject):
            self.causes[result.record.time] = result.cause
        else:
            self.lines.append(result.encoded())
            self.verdicts += result.verdicts


class Judge:
    """`schemas` is called for the first framed message. No other depends on a registry."""

    def __init__(
        self, model: AnyModel, layout: Layout, extras: Extras,
        schemas: Callable[[], Schemas | None] = lambda: None,
    ) -> None:  # fmt: skip
        self.model, self._extras, self._schemas = model, extras, schemas
        self._layout = replace(layout, id_from_key=False, inline_labels=False)
        self._decoders = {layout.values: Decoder(self._layout, model)}
        self._part = 16  # messages, which it scores in about `_PART_SECONDS`

    @property
    def values(self) -> Values:
        """What a message is, where its request does not say."""
        return self._layout.values

    def lone(self, message: bytes) -> Prediction | None:
        """The short way for a plain message in JSON, since a batch of one costs five times as much.

        It gives `None` for any other, and if reasons are asked for.
        """
        if self._extras.reasons:
            return None
        with suppress(InputError):
            id_, x = self._decoder("json").lone_message(message)
            if x is not None:
                return lone_prediction(self.model, self._extras.costs, id_ or _NO_ID, x, _ALONE)
        return None

    def read_each(self, messages: list[bytes], kind: Values) -> tuple[Batch, Answers]:
        """Messages that each came in a request of their own."""
        return _read(self._decoder(kind), messages, [0] * len(messages))

    def read_framed(self, message: bytes) -> tuple[Batch, Answers]:
        """It may wait for the registry, and raises `RegistryError` if that is away."""
        return _read(self._framed_decoder, [message], [0])

    def read_array(self, body: bytes) -> tuple[Batch, Answers]:
        """Raises `InputError` if it is no JSON array, or is too long."""
        messages = array_items(body, min(most_at_once(self.model, self._extras), MAX_MESSAGES))
        return _read(self._decoder("json"), messages, list(range(len(messages))))

    def answer(self, batch: Batch, answers: Answers) -> Iterator[None]:
        """Add the predictions. Between the parts it yields, so that others can have a turn."""
        start, n = 0, len(batch)
        while start < n:
            end, started = min(start + self._part, n), time.perf_counter()
            with self.model.lock:  # the follower's thread may bring a class at any time
                for result in score(self.model, self._extras, batch[start:end]):
                    answers.add(result)
            fitting = (end - start) * _PART_SECONDS / (time.perf_counter() - started)
            if end - start == self._part or fitting < end - start:
                self._part = max(int(fitting), self._part // 4, 1)
            if (start := end) < n:
                yield

    @cached_property
    def _framed_decoder(self) -> Decoder:
        return Decoder(self._layout, self.model, self._schemas())

    def _decoder(self, kind: Values) -> Decoder:
        if kind not in self._decoders:
            self._decoders[kind] = Decoder(replace(self._layout, values=kind), self.model)
        return self._decoders[kind]


def _read(decoder: Decoder, messages: list[bytes], offsets: list[int]) -> tuple[Batch, Answers]:
    """A record's time is its place, by which a reject is known."""
    n = len(messages)
    records = Records([TOPIC] * n, [0] * n, offsets, list(range(n)), [None] * n, [*messages])
    batch, rejects = decoder.messages(records)
    return batch, Answers([], [], {reject.record.time: reject.cause for reject in rejects})
