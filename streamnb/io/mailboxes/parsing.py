"""Raw mail in bulk, as a model is given it."""

from collections.abc import Iterator, Sequence
from functools import partial

from streamnb.engine.content import mail_record
from streamnb.engine.records import Message, at_line
from streamnb.io.mailboxes.mail import Mail
from streamnb.utils.processes import Pool

_CHUNK_MAILS, _CHUNK_BYTES = 100, 1_000_000


def expect_many(pool: Pool) -> None:
    """So that other processes get ready while the model does."""
    pool.start(partial(mail_record, facts=()))


class Parser:
    def __init__(self, pool: Pool, facts: Sequence[str]) -> None:
        self._pool, self._record = pool, partial(mail_record, facts=facts)

    def __call__(self, mails: Iterator[Mail]) -> Iterator[tuple[Mail, Message]]:
        tasks = ((chunk, [mail.raw for mail in chunk]) for chunk in _chunks(mails))
        for chunk, xs in self._pool.map(self._record, tasks):
            for mail, x in zip(chunk, xs, strict=True):
                yield mail, Message(mail.id, x, None, at_line(mail.file, mail.line))


def _chunks(mails: Iterator[Mail]) -> Iterator[list[Mail]]:
    chunk, size = [], 0
    for mail in mails:
        chunk.append(mail)
        if (size := size + len(mail.raw)) > _CHUNK_BYTES or len(chunk) == _CHUNK_MAILS:
            yield chunk
            chunk, size = [], 0
    yield chunk
