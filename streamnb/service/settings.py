"""What one worker is told."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from streamnb.engine.layout import MAX_REASONS, Layout
from streamnb.errors import InputError


@dataclass(frozen=True)
class Settings:
    """A worker's settings.

    The app keeps `layout`, `label_window`, `cache_bytes`, `silence`, `keep_journal`, `reasons` and
    `schema_registry` for all its workers. One of those that is left at its default takes the app's
    value, and any other changes the app's.

    Parameters
    ----------
    layout
        Where records keep their id, text and label.
    label_window
        How long a message and its label wait for each other, and a label can be corrected.
    cache_bytes
        The most disk to use for messages that await labels. The app's partitions share it evenly.
    state_dir
        Where to keep checkpoints and the message cache. The default is `~/.cache/streamnb`.
    exit_at_end
        Whether to stop once the input topics are read to their end.
    metrics_port
        The port on which to serve `/metrics`, `/healthz` and `/readyz`. Without one, they are off.
    metrics_host
        The address on which to serve those.
    silence
        Whether a spam filter learns unreported messages as ham, while its labels are all spam.
    keep_journal
        Whether to keep old lessons in the journal topic, even after a snapshot holds them.
    reset
        Whether to give the app these settings, and the model's, just as they are. Defaults then
        replace what earlier workers have set.
    reasons
        How many of its strongest pieces of evidence each prediction names. They quote the message.
    schema_registry
        The URL of a registry, for records in Avro, Protobuf or JSON Schema; `""` takes it away.
        Its credentials go in the `App`'s options. It needs the `schemas` extra.
    """

    layout: Layout = field(default_factory=Layout)
    label_window: timedelta = timedelta(days=7)
    cache_bytes: int = 10**9
    state_dir: Path | str | None = None
    exit_at_end: bool = False
    metrics_port: int | None = None
    metrics_host: str = "127.0.0.1"
    silence: bool = True
    keep_journal: bool = False
    reset: bool = False
    reasons: int = 0
    schema_registry: str | None = None

    def __post_init__(self) -> None:
        if type(self.reasons) is not int or not 0 <= self.reasons <= MAX_REASONS:
            raise InputError(f"reasons must be a whole number from 0 to {MAX_REASONS}")
        for url in self.schema_registry.split(",") if self.schema_registry else ():
            _check_url(url.strip())

    @property
    def window_ms(self) -> int:
        """`label_window` in milliseconds."""
        return self.label_window // timedelta(milliseconds=1)


def _check_url(url: str) -> None:
    """The error does not quote it, since it may hold a password."""
    if "@" in url:
        raise InputError(
            "the app keeps the schema registry's URL, so that must hold no credentials: "
            "give them as the client setting basic.auth.user.info"
        )
    if not re.fullmatch(r"https?://([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?(/[^\s?#]*)?", url):
        raise InputError("a schema registry's URL is http[s]://HOST[:PORT][/PATH]")
