"""Raw mail in bulk, as a model is given it."""

from collections.abc import Iterator, Sequence

from streamnb.engine.content import mail_record
from streamnb.engine.records import Message, at_line
from streamnb.io.mailboxes.mail import Mail


def parsed(mails: Iterator[Mail], facts: Sequence[str]) -> Iterator[tuple[Mail, Message]]:
    for mail in mails:
        x = mail_record(mail.raw, facts)
        yield mail, Message(mail.id, x, None, at_line(mail.file, mail.line))
