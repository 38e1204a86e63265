"""Where a record keeps its id, its text and its label."""

from dataclasses import dataclass
from typing import Literal

Values = Literal["json", "text", "mail"]

MAX_REASONS = 50  # in a prediction, so that it always fits in a record


@dataclass(frozen=True)
class Layout:
    """The shape of a stream's records. A name with dots, such as `mail.body`, is a nested field.

    Parameters
    ----------
    id_field, label_field
        Where messages and labels keep the id and the label. The label is by default in `label`, or
        in a network's target.
    text_fields
        The fields whose text is scored, joined in this order. A text model needs at least one.
    ignored
        Fields that are not features. For other models, all the rest are.
    values
        `"text"` if a message's whole value is its text, or `"mail"` if it is a raw e-mail. By
        default it is JSON, or else recognisably an e-mail.
    id_from_key
        Take the id from the record's key. Off by default, as many topics are keyed by sender.
    inline_labels
        Whether a label inside a message is learned. Turn it off if the messages' producers
        must not train the model.
    reporter_field
        Where a label says who gave it. Only the spam filter heeds that.
    """

    id_field: str = "id"
    text_fields: tuple[str, ...] = ("text",)
    label_field: str | None = None
    ignored: tuple[str, ...] = ()
    values: Values = "json"
    id_from_key: bool = False
    inline_labels: bool = True
    reporter_field: str = "reporter"

    def heeded_reporter_field(self, has_reporters: bool) -> str | None:
        """`reporter_field`, unless it is ignored or the model has no use for it."""
        is_heeded = has_reporters and self.reporter_field not in self.ignored
        return self.reporter_field if is_heeded else None
