"""One source of mail: a file, or a folder with all that is below it."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain

from streamnb.engine.records import Message, Reject
from streamnb.errors import InputError
from streamnb.io.containers.compression import decompressed
from streamnb.io.containers.foreign import foreign
from streamnb.io.files import File, encodable
from streamnb.io.folders import Folder
from streamnb.io.mailboxes import texts
from streamnb.io.mailboxes.formats import mails_in
from streamnb.io.mailboxes.mail import Mail
from streamnb.io.mailboxes.marks import Mark, is_surely_deleted, mark_of, mark_of_place
from streamnb.io.mailboxes.parsing import Parser
from streamnb.wording import counted

_BOTH = "under both --ham and --spam"


class Taking(Enum):
    """Which of a mailbox's mail is wanted."""

    SHOWN = auto()  # all that is not surely deleted
    UNMARKED = auto()
    NOT_JUNK = auto()  # the unmarked, of a path whose junk is taken too
    JUNK = auto()


class Notes(Counter[tuple[str, str]]):
    """How many of what were left out, and why."""

    def __str__(self) -> str:
        return "".join(f"; {counted(n, what)} {why}" for (what, why), n in self.items() if n)


class Mailbox:
    """It is read in its own order. A folder with no sure mail in it may hold one text to a file."""

    has_labels, is_prose = False, True

    def __init__(
        self, source: File | Folder, taking: Taking, parser: Parser, encoding: str | None
    ) -> None:
        self.name, self.taking, self.notes = encodable(source.name), taking, Notes()
        self._source, self._parser, self._encoding = source, parser, encoding
        self._text_files = 0

    def __str__(self) -> str:
        return f"{self.kind}, no labels (give those with --ham and --spam){self.notes}"

    @property
    def kind(self) -> str:
        return "one text to a file" if self._text_files else "mail"

    def __iter__(self) -> texts.Rows:
        messages = (message for _, message in self.mails())
        is_empty = True
        for rows in texts.in_batches(chain(messages, self.texts())):
            is_empty = False
            yield rows
        if is_empty:
            raise self.found_empty()

    def found_empty(self) -> InputError:
        if self.taking is Taking.JUNK:
            remedy = "give --spam the junk folder itself, such as a Maildir's .Junk"
            return InputError(f"{self.name}: no mail in it is marked as junk; {remedy}")
        return InputError(f"{self.name}: there is no mail in it{self.notes}")

    def mails(self) -> Iterator[tuple[Mail, Message]]:
        return self._parser(self._taken())

    def _taken(self) -> Iterator[Mail]:
        self.notes, self._text_files = Notes(), 0
        for place, mails in self._files_of_mail():
            for mail in mails:
                if self.taking is Taking.SHOWN:
                    mark = Mark.DELETED if is_surely_deleted(mail) else None
                else:
                    mark = mark_of(mail) or mark_of_place(place)
                if self._takes("mail", mark):
                    yield mail

    def texts(self) -> Iterator[Message | Reject]:
        """To be read after the `mails`, which show whether this is a folder of texts."""
        if not (self._text_files and isinstance(self._source, Folder)):
            return
        for path, stored in self._source.files():
            if not texts.is_text_file(path):
                continue
            head, blocks = decompressed(name := encodable(f"{self.name}/{path}"), stored())
            if foreign(name, head) or mails_in(name, head, iter([head])) is not None:
                continue
            if self._takes("text", None if self.taking is Taking.SHOWN else mark_of_place(path)):
                if text := texts.text_in(name, path, blocks, self._encoding):
                    yield text
                else:
                    self.notes["file", "passed over as empty"] += 1

    def _takes(self, what: str, mark: Mark | None) -> bool:
        if self.taking is Taking.JUNK:
            return mark is Mark.JUNK
        if self.taking is Taking.NOT_JUNK and mark is Mark.JUNK:
            self.notes[what, f"{_BOTH}, learned as spam for being marked as junk"] += 1
        elif mark:
            self.notes[what, f"left out as {mark}"] += 1
        elif self.taking is Taking.NOT_JUNK:
            self.notes[what, f"{_BOTH}, learned as ham for not being marked as junk"] += 1
        return not mark

    def _files_of_mail(self) -> Iterator[tuple[str, Iterator[Mail]]]:
        """Each one's path below the folder, and its mail."""
        if isinstance(file := self._source, File):
            yield "", mails_in(file.name, file.head, file.blocks()) or iter([])
            return
        others, text_files, numbered, only_texts = 0, 0, 0, True
        for path, stored in file.files():
            head, blocks = decompressed(name := encodable(f"{self.name}/{path}"), stored())
            if kind := foreign(name, head):
                self.notes["file", f"passed over as {kind.what} ({kind.remedy})"] += 1
            elif (mails := mails_in(name, head, blocks)) is not None:
                only_texts = only_texts and texts.is_text_file(path)
                numbered += not path.lower().endswith(".txt")
                if first := next(mails, None):
                    yield path, chain([first], mails)
                else:
                    others += bool(head.strip())
            else:
                text_files += texts.is_text_file(path)
                others += 1
        self._text_files = text_files if only_texts and text_files > numbered else 0
        self.notes["file", "passed over as not mail"] = others - self._text_files
