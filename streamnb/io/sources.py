"""Opening whatever a user names: a table, mail, or one of River's data sets."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from streamnb.errors import InputError
from streamnb.io import formats, river_sets
from streamnb.io.chunks import RowSource
from streamnb.io.columns import Wanted
from streamnb.io.dataset import Dataset
from streamnb.io.files import File, open_file
from streamnb.io.mailbox import Mailbox, SortedMail, holds_mail
from streamnb.io.schema import Schema
from streamnb.io.table import Table
from streamnb.io.unpacking import split_at_archive, unpacked
from streamnb.models.classifier import AnyModel

Input = Dataset | Mailbox | SortedMail


class Sources(ExitStack):
    """The files stay open, so that they can be read more than once, standard input too."""

    def __init__(
        self, paths: Sequence[str], mail: Sequence[tuple[str, str]], encoding: str | None
    ) -> None:
        """`mail` has paths with their labels."""
        super().__init__()
        self._files: list[File] = []
        self._encoding = encoding
        self._named = {Path(path).resolve() for path in [*paths, *(path for path, _ in mail)]}
        with ExitStack() as guard:
            guard.push(self)
            self._opened = [p if p.startswith(river_sets.PREFIX) else self._open(p) for p in paths]
            self._mail = [(self._open(path), label) for path, label in mail]
            guard.pop_all()

    @property
    def size(self) -> int:
        return sum(file.size for file in self._files)

    @property
    def bytes_read(self) -> int:
        return sum(file.bytes_read for file in self._files)

    def tables(self, wanted: Wanted) -> list[Table]:
        """For a learner that has no label."""
        schema = Schema(None)
        return [Table(_rows(each), wanted, schema) for each in self._opened]

    def for_model(self, model: AnyModel, wanted: Wanted, own_ids: bool) -> list[Input]:
        schema = Schema(model)
        mailbox = partial(Mailbox, others=self._named, facts=model.facts)
        sources: list[Input] = []
        if self._mail:
            sources.append(
                SortedMail([(mailbox(each), model.read_label(y)) for each, y in self._mail])
            )
        for each in self._opened:
            if isinstance(each, Path) or (isinstance(each, File) and holds_mail(each)):
                sources.append(mailbox(each))
            else:
                sources.append(Dataset(Table(_rows(each), wanted, schema), model, own_ids))
        for source in sources:
            if model.reads == "fields" and not isinstance(source, Dataset):
                raise InputError(f"{source.name} is mail, which needs a model of text")
        for file in self._files:
            file.rewind()
        return sources

    def _open(self, path: str) -> File | Path:
        if Path(path).is_dir():
            return Path(path)
        path, inner = split_at_archive(path)
        self._files.append(self.enter_context(open_file(path, self._encoding)))
        return unpacked(self._files[-1], inner)


def _rows(opened: str | File | Path) -> RowSource:
    if isinstance(opened, Path):
        raise InputError(f"{opened} is a folder, and not a table")
    return formats.rows_of(opened) if isinstance(opened, File) else river_sets.rows_of(opened)
