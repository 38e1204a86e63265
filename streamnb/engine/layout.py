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
    id_field
        The field in which a message, or a label, has the message's id.
    text_fields
        The fields whose text is scored, joined in this order. A text model needs at least one.
    label_field
        The field that holds the label. The default is `label`, or a network's target.
    ignored
        The fields that are not features. A model of tables takes every other field as a feature,
        except the id and the label.
    values
        What a message's value is. Give `"text"` if the whole value is the text, or `"mail"` if it
        is a raw e-mail. The default, `"json"`, also takes a value that is recognisably an e-mail.
    id_from_key
        Whether to take the id from the record's key. It is off by default, because many topics are
        keyed by sender.
    inline_labels
        Whether a label inside a message is learned. Turn it off if the messages' producers
        must not train the model.
    reporter_field
        The field in which a label says who gave it. Only the spam filter uses that.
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
        """The `reporter_field`, or `None` if it is ignored or the model has no use for it.

        Parameters
        ----------
        has_reporters
            Whether the model heeds who gave a label.
        """
        is_heeded = has_reporters and self.reporter_field not in self.ignored
        return self.reporter_field if is_heeded else None
