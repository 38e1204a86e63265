"""`streamnb serve`."""

import logging
import re
from datetime import timedelta
from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.engine.layout import Layout
from streamnb.kafka.app import ROLES
from streamnb.service.settings import Settings


class _Amount(click.ParamType[int]):
    """A number with a unit, such as `7d` or `500MB`."""

    def __init__(self, name: str, units: dict[str, int]) -> None:
        self.name, self._units = name, units

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        units = {unit.lower(): factor for unit, factor in self._units.items()}
        found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", str(value).lower())
        if not found or found[2] not in units or not float(found[1]):
            self.fail(
                f"expected a number above 0 and a unit ({', '.join(self._units)})", param, ctx
            )
        return round(float(found[1]) * units[found[2]])


_DURATION = _Amount("duration", {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000})
_SIZE = _Amount("size", {"kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12})


@click.command()
@options.app_options(*ROLES)
@options.partitions_option
@options.model_options
@options.cost_option
@option("--state-dir", metavar="DIR", help="For the disk cache.  [default: ~/.cache/streamnb]")
@option("--exit-at-end", is_flag=True, help="Stop once the inputs are read to their end.")
@option("--label-window", type=_DURATION, default="7d", show_default=True,
        help="How long a message and its label wait for each other.")  # fmt: skip
@option("--cache-size", type=_SIZE, default="1GB", show_default=True,
        help="The cap on messages kept for their labels.")  # fmt: skip
@options.field_options
@options.category_option
@options.silence_option
@option("--values", type=click.Choice(["json", "text", "mail"]), default="json", show_default=True,
        help="What a message's value is.")  # fmt: skip
@option("--id-from-key", is_flag=True, help="Take ids from the records' keys.")
@option("--no-inline-labels", is_flag=True, help="Ignore labels inside messages.")
@option("--metrics-port", metavar="PORT", type=click.IntRange(1, 65535),
        help="Serve /metrics, /healthz and /readyz.")  # fmt: skip
@option("--metrics-host", metavar="HOST", default=Settings.metrics_host, show_default=True)
def serve(**given: Any) -> None:
    """Score a Kafka topic and learn from its labels. Start more workers to scale."""
    from streamnb.cli.models import model_from, refuse_spam_options

    app, model = options.app_from(given), model_from(given)
    refuse_spam_options(model, {"--category-field": given["categories"]})
    layout = Layout(
        id_field=given["id_field"] or Layout.id_field,
        text_fields=given["text_fields"] or Layout.text_fields,
        label_field=given["label_field"],
        ignored=given["ignored"],
        values=given["values"],
        id_from_key=given["id_from_key"],
        inline_labels=not given["no_inline_labels"],
        reporter_field=given["reporter_field"] or Layout.reporter_field,
    )
    settings = Settings(
        layout=layout,
        label_window=timedelta(milliseconds=given["label_window"]),
        cache_bytes=given["cache_size"],
        state_dir=given["state_dir"],
        exit_at_end=given["exit_at_end"],
        metrics_port=given["metrics_port"],
        metrics_host=given["metrics_host"],
        silence=not given["no_silence"],
    )
    _log_to_stderr()

    from streamnb.service import worker

    worker.serve(model, app, settings)


def _log_to_stderr() -> None:
    """Our own log only: the client's can hold records and passwords."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log = logging.getLogger("streamnb")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
