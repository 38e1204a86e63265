"""Opening whatever a user names: a table, mail, or one of River's data sets."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from streamnb.errors import InputError
from streamnb.io import formats
from streamnb.io.files import File, open_file
from streamnb.io.folders import Folder, is_large, on_disk
from streamnb.io.formats import river_sets
from streamnb.io.mailboxes.formats import holds_mail
from streamnb.io.mailboxes.labelled import Interleaved, Labelled
from streamnb.io.mailboxes.mailbox import Mailbox, Taking
from streamnb.io.mailboxes.parsing import Parser, expect_many
from streamnb.io.mailboxes.texts import Lines, is_table
from streamnb.io.tables.chunks import RowSource
from streamnb.io.tables.columns import Wanted
from streamnb.io.tables.dataset import Dataset
from streamnb.io.tables.schema import Schema
from streamnb.io.tables.table import Table
from streamnb.io.unpacking import split_at_archive, unpacked
from streamnb.models.classifier import AnyModel
from streamnb.utils.processes import Pool

Input = Dataset | Mailbox | Interleaved


class Sources(ExitStack):
    """The files stay open, so that they can be read more than once, standard input too."""

    def __init__(
        self, paths: Sequence[str], mail: Sequence[tuple[str, str]], encoding: str | None
    ) -> None:
        """`mail` has paths with their labels."""
        super().__init__()
        self._files: list[File] = []
        self._row_sources: dict[int, RowSource] = {}
        self._encoding, self._pool = encoding, self.enter_context(Pool())
        self._named = {Path(path).resolve() for path in [*paths, *(path for path, _ in mail)]}
        with ExitStack() as guard:
            guard.push(self)
            self._opened = [p if p.startswith(river_sets.PREFIX) else self._open(p) for p in paths]
            self._mail = [(self._open(p, True), y, _taking(p, y, mail)) for p, y in mail]
            for each in chain(self._opened, (each for each, _, _ in self._mail)):
                if not isinstance(each, str) and _is_mail(each) and is_large(each):
                    expect_many(self._pool)
            guard.pop_all()

    @property
    def size(self) -> int:
        return sum(file.size for file in self._files)

    @property
    def bytes_read(self) -> int:
        return sum(file.bytes_read for file in self._files)

    @property
    def has_mail(self) -> bool:
        """Whatever `--ham` and `--spam` name counts as mail."""
        return bool(self._mail) or any(not isinstance(e, str) and _is_mail(e) for e in self._opened)

    def tables(self, wanted: Wanted) -> list[Table]:
        """For a learner that has no label."""
        schema = Schema(None)
        return [Table(self._rows(each), wanted, schema) for each in self._opened]

    def for_model(self, model: AnyModel, wanted: Wanted, own_ids: bool) -> list[Input]:
        schema, parser = Schema(model), Parser(self._pool, model.facts)

        def table(each: str | File | Folder, own_ids: bool) -> Dataset:
            return Dataset(Table(self._rows(each), wanted, schema), model, own_ids)

        def labelled(each: File | Folder, label: str, taking: Taking) -> Labelled:
            if isinstance(each, Folder) or _is_mail(each):
                return Labelled(Mailbox(each, taking, parser, self._encoding), label)
            if taking is Taking.JUNK:
                raise InputError(f"{each.name} is given as both --ham and --spam")
            return Labelled(table(each, False) if is_table(each) else Lines(each), label)

        if self._mail and model.reads == "fields":
            raise InputError("what --ham and --spam name needs a model of text")
        sources: list[Input] = []
        if self._mail:
            classes = {label: model.read_label(label) for _, label, _ in self._mail}
            sources.append(Interleaved([labelled(*m) for m in self._mail], classes))
        for each in self._opened:
            if isinstance(each, str) or not _is_mail(each):
                sources.append(table(each, own_ids))
            elif model.reads == "fields":
                raise InputError(f"{each.name} is mail, which needs a model of text")
            else:
                sources.append(Mailbox(each, Taking.SHOWN, parser, self._encoding))
        for file in self._files:
            file.rewind()
        return sources

    def _rows(self, opened: str | File | Folder) -> RowSource:
        if id(opened) not in self._row_sources:
            self._row_sources[id(opened)] = _rows_of(opened)
        return self._row_sources[id(opened)]

    def _open(self, path: str, is_labelled: bool = False) -> File | Folder:
        if Path(path).is_dir():
            return on_disk(path, self._named)
        path, inner = split_at_archive(path)
        self._files.append(self.enter_context(open_file(path, self._encoding)))
        return unpacked(self._files[-1], inner, is_labelled, self._named)


def _taking(path: str, label: str, mail: Sequence[tuple[str, str]]) -> Taking:
    """Of a mailbox that is given as both, the spam is what it has marked as junk."""
    is_both = any(y != label and Path(other).resolve() == Path(path).resolve() for other, y in mail)
    if label == "ham":
        return Taking.NOT_JUNK if is_both else Taking.UNMARKED
    return Taking.JUNK if is_both else Taking.SHOWN


def _is_mail(opened: File | Folder) -> bool:
    return isinstance(opened, Folder) or holds_mail(opened.name, opened.head)


def _rows_of(opened: str | File | Folder) -> RowSource:
    if isinstance(opened, Folder):
        raise InputError(f"{opened.name} is a folder, and not a table")
    return formats.rows_of(opened) if isinstance(opened, File) else river_sets.rows_of(opened)
