"""The limits on the work that one mail may cause."""

from dataclasses import dataclass

MAX_TEXT = 100_000


class OverBudget(Exception):
    """A page's styles would cost too much to work out."""


@dataclass(slots=True)
class Budget:
    """What one mail has left, for all its parts together.

    What lies past a limit is read more crudely but not dropped, so that padding hides nothing.
    """

    parts: int = 1000
    nested_bytes: int = 40_000_000  # a byte counts again at each level of nesting
    header_bytes: int = 200_000
    damaged_bytes: int = 1_000_000  # of text that does not quite fit its charset
    charset_guesses: int = 20
    tags: int = 7_500
    attributes: int = 12_000  # whose names may all differ
    copied_markup: int = 2_000_000  # see `markup.py`
    css_characters: int = 60_000
    selector_steps: int = 10_000_000

    def may_open(self, container: bytes) -> bool:
        self.parts -= 1
        self.nested_bytes -= len(container)
        return self.parts > 0 and self.nested_bytes >= 0

    def may_copy(self, characters: int) -> bool:
        if may := characters <= self.copied_markup:
            self.copied_markup -= characters
        return may

    def spend_css(self, characters: int) -> None:
        self.css_characters -= characters
        if self.css_characters < 0:
            raise OverBudget

    def spend_steps(self, steps: int) -> None:
        self.selector_steps -= steps
        if self.selector_steps < 0:
            raise OverBudget
