"""What `streamnb review` does with each key, and what it says."""

from contextlib import suppress

import click

from streamnb.cli.models import prepare_numba
from streamnb.cli.work.card import FEW_LINES, MANY_LINES, card, own_lines
from streamnb.cli.work.keys import END, Keys, keyboard
from streamnb.cli.work.names import reporter_from, shown_class
from streamnb.cli.work.outcomes import told
from streamnb.engine.choice import Choice
from streamnb.errors import InputError
from streamnb.kafka.app import App
from streamnb.kafka.stop import Stop
from streamnb.models.spam.spam_filter import SpamFilter
from streamnb.service.tools.labeller import Fate
from streamnb.service.tools.review import Review, start
from streamnb.wording import brief, counted

SKIP, BACK, MORE, NAME, QUIT = " ", "u", "m", "c", "q"

_DIGITS = "123456789"
_ENTER, _RUB_OUT = ("\r", "\n"), ("\x7f", "\b")
_LONGEST_NAME = 200


def review(app: App, reporter: str | None, n_recent: int) -> None:
    reporter = reporter_from(reporter)
    prepare_numba()
    with start(app, reporter, n_recent) as session, keyboard() as keys:
        found = counted(len(session.messages), "recent message")
        _say(f"Choosing among {found}. Labels go out in the name of {brief(reporter)}.")
        try:
            with suppress(KeyboardInterrupt):
                _Dialogue(session, keys).run()
        finally:
            n = sum(step.label is not None for step in session.steps)
            _say(f"Gave {counted(n, 'label')}, and skipped {len(session.steps) - n:,}.")


class _Dialogue:
    def __init__(self, session: Review, keys: Keys) -> None:
        self._session, self._keys, self._stop = session, keys, Stop()
        self._names: dict[str, None] = {}  # in the order that they came, so that each keeps its key
        self._displaced: set[int] = set()  # the messages whose label took a silent lesson's place

    def run(self) -> None:
        while not self._stop.requested and self._turn(self._session.next()):
            pass

    def _turn(self, choice: Choice | None) -> bool:
        """Returns whether to go on."""
        session = self._session
        if not (choice or session.steps):
            _say("Nothing is left to review.")
            return False
        labels = self._show(choice, FEW_LINES)
        while (key := self._keys.next()) not in (QUIT, END):
            if key == BACK and session.steps:
                self._take_back()
            elif choice and key == SKIP:
                session.skip(choice.place)
                _say("Skipped.")
            elif choice and (label := self._typed_class() if key == NAME else labels.get(key)):
                self._label(choice.place, label)
            else:
                if choice and key in (MORE, NAME):
                    labels = self._show(choice, MANY_LINES if key == MORE else FEW_LINES)
                continue
            return True
        return False

    def _show(self, choice: Choice | None, n_lines: int) -> dict[str, str]:
        """Returns the class of each key."""
        session, labels, lines = self._session, dict[str, str](), ["Nothing is left to review."]
        offers = [f"[{BACK}] take back"] * bool(session.steps) + [f"[{QUIT}] quit"]
        if choice:
            message = session.messages[choice.place]
            lines = card(message, int(choice.copies.sum()) - 1, session.model, n_lines)
            labels = self._labels(message.x)
            others = [f"[{NAME}] another class"] * (not isinstance(session.model, SpamFilter))
            named = [f"[{key}] {shown_class(name)}" for key, name in labels.items()]
            offers = [*named, *others, "[space] skip", *offers]
        self._keys.drop_early(QUIT)
        click.echo("\n".join(["", *lines, *own_lines("  ".join(offers))]))
        return labels

    def _labels(self, x: object) -> dict[str, str]:
        """Of more classes than digits, the most probable have keys."""
        model = self._session.model
        if isinstance(model, SpamFilter):
            return {name[0]: name for name in reversed(model.class_names)}
        self._names |= dict.fromkeys(model.class_names)
        names = list(self._names)
        if len(names) > len(_DIGITS):
            proba = {model.class_name(y): p for y, p in model.predict_proba_one(x).items()}
            names.sort(key=lambda name: -proba.get(name, 0))
        return dict(zip(_DIGITS, names, strict=False))

    def _typed_class(self) -> str | None:
        model = self._session.model
        if not (typed := self._line("Class, and then Enter: ").strip()):
            return None
        try:
            name = model.class_name(model.read_label(typed))
        except InputError as error:
            _say(f"Not sent: {error}.")
            return None
        if name in (*self._names, *model.class_names):
            return name
        _say(f"The model has no class {brief(name)}. [y] add it  [any other key] do not")
        self._keys.drop_early(QUIT)
        return name if self._keys.next() == "y" else None

    def _line(self, prompt: str) -> str:
        click.echo(prompt, nl=False)
        line = ""
        while (key := self._keys.next()) not in (*_ENTER, END):
            if key in _RUB_OUT and line:
                line = line[:-1]
                click.echo(f"\r{prompt}{line}  \b\b", nl=False)
            elif key.isprintable() and len(line) < _LONGEST_NAME:
                line += key
                click.echo(key, nl=False)
        click.echo()
        return "" if key == END else line

    def _label(self, place: int, label: str) -> None:
        with self._stop.on_signals():  # the label goes out first
            if not (outcome := self._session.label(place, label)):
                _say("Not sent: meanwhile the message has got a label, been erased or expired.")
                return
            _say(told(outcome, label, self._session.labeller))
        self._names[label] = None
        if outcome.before and outcome.before.silent:
            self._displaced.add(place)

    def _take_back(self) -> None:
        place, label = self._session.steps[-1]
        with self._stop.on_signals():
            if outcome := self._session.take_back():
                _say(told(outcome, None, self._session.labeller))
            else:
                _say("Not sent: that label no longer stands." if label else "Took back the skip.")
        if outcome and outcome.fate in (Fate.TAKEN, Fate.UNREAD) and place in self._displaced:
            self._displaced.remove(place)
            _say("The silent lesson that the label replaced does not come back.")


def _say(text: str) -> None:
    click.echo("\n".join(own_lines(text)))
