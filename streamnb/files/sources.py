"""Opening whatever a user names: a table, mail, or one of River's data sets."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from streamnb.core.model import AnyModel
from streamnb.errors import InputError, brief
from streamnb.files import rows
from streamnb.files.chunks import Chunk, Reading
from streamnb.files.columns import Wanted
from streamnb.files.dataset import Dataset
from streamnb.files.mailbox import Mailbox, SortedMail, holds_mail
from streamnb.files.schema import Schema
from streamnb.files.table import Table
from streamnb.files.text_file import TextFile, open_text

Source = Dataset | Mailbox | SortedMail


class Sources(ExitStack):
    """The files stay open, so that they can be read more than once, standard input too."""

    def __init__(
        self, paths: Sequence[str], mail: Sequence[tuple[str, str]], encoding: str | None
    ) -> None:
        """`mail` has paths with their labels."""
        super().__init__()
        self._files: list[TextFile] = []
        self._encoding = encoding
        self._named = {Path(path).resolve() for path in [*paths, *(path for path, _ in mail)]}
        with ExitStack() as guard:
            guard.push(self)
            self._opened = [
                path if path.startswith("river:") else self._open(path) for path in paths
            ]
            self._mail = [(Mailbox(self._open(path), self._named), label) for path, label in mail]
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
        return [self._table(each, wanted, schema)[0] for each in self._opened]

    def for_model(self, model: AnyModel, wanted: Wanted, own_ids: bool) -> list[Source]:
        schema = Schema(model)
        sources: list[Source] = []
        if self._mail:
            sources.append(SortedMail([(box, model.read_label(y)) for box, y in self._mail]))
        for each in self._opened:
            if isinstance(each, Path) or (isinstance(each, TextFile) and holds_mail(each)):
                sources.append(Mailbox(each, self._named))
            else:
                sources.append(Dataset(*self._table(each, wanted, schema), model, own_ids))
        for source in sources if model.reads == "fields" else ():
            if not isinstance(source, Dataset):
                raise InputError(f"{source.name} is mail, which needs a model of text")
        for file in self._files:
            file.rewind()
        return sources

    def _open(self, path: str) -> TextFile | Path:
        if Path(path).is_dir():
            return Path(path)
        self._files.append(self.enter_context(open_text(path, self._encoding)))
        return self._files[-1]

    def _table(
        self, opened: str | TextFile | Path, wanted: Wanted, schema: Schema
    ) -> tuple[Table, str]:
        """With a digest of its contents."""
        if isinstance(opened, Path):
            raise InputError(f"{opened} is a folder, and not a table")
        if isinstance(opened, TextFile):
            table = Table(opened.name, rows.reading(opened), wanted, schema)
            table.encoding = vars(opened).get("encoding", "utf-8")  # a spreadsheet has none
            return table, opened.digest
        digest = hashlib.sha256(opened.lower().encode()).hexdigest()
        return Table(opened, _river(opened.removeprefix("river:")), wanted, schema), digest


def _river(name: str) -> Reading:
    from river import datasets

    tasks = (datasets.base.BINARY_CLF, datasets.base.MULTI_CLF)
    kinds = (getattr(datasets, each) for each in datasets.__all__)
    sets = [kind() for kind in kinds if isinstance(kind, type)]
    by_name = {type(each).__name__: each for each in sets if each.task in tasks}
    found = [each for title, each in by_name.items() if title.lower() == name.lower()]
    if not found:
        raise InputError(f"River has no data set {brief(name)} to classify: {', '.join(by_name)}")

    def plain(value: Any) -> Any:
        return value if isinstance(value, str | int | float | None) else str(value)

    def read() -> Iterator[Chunk]:
        documents = ({str(k): plain(v) for k, v in x.items()} | {"label": y} for x, y in found[0])
        numbered = enumerate(documents, 1)
        while chunk := list(islice(numbered, 2000)):
            yield list(chunk)

    return read
