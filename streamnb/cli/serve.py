"""`streamnb serve`."""

from datetime import timedelta
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from streamnb.cli import options
from streamnb.cli.amounts import DURATION, SIZE
from streamnb.cli.log import log_to_stderr
from streamnb.cli.options import option
from streamnb.kafka.app import ROLES, App
from streamnb.service.settings import Settings

_OPTIONS = {  # by the names of the settings that they give, where those differ
    "cache_size": "cache_bytes",
    "no_silence": "silence",
    "no_inline_labels": "inline_labels",
}


@click.command()
@options.app_options(*ROLES)
@options.partitions_option
@options.model_options
@options.cost_option
@options.reasons_option
@option("--state-dir", metavar="DIR",
        help="Keep checkpoints and the message cache here.  "
             "[default: ~/.cache/streamnb]")  # fmt: skip
@option("--exit-at-end", is_flag=True, help="Stop once the input topics are read to their end.")
@option("--label-window", type=DURATION, default="7d", show_default=True,
        help="Let a message and its label wait this long for each other.")  # fmt: skip
@option("--cache-size", type=SIZE, default="1GB", show_default=True,
        help="Use at most this much disk for messages that await labels.")  # fmt: skip
@options.field_options
@options.category_option
@options.silence_option
@options.values_option
@option("--schema-registry", metavar="URL",
        help="Also read Avro, Protobuf and JSON Schema, with the schemas of this registry. "
             "This needs the schemas extra.")  # fmt: skip
@option("--id-from-key", is_flag=True, help="Take each message's id from its record's key.")
@option("--no-inline-labels", is_flag=True, help="Ignore labels inside messages.")
@option("--keep-journal", is_flag=True, help="Never delete old lessons from the journal topic.")
@option("--reset-settings", is_flag=True,
        help="Put the app's settings back to their defaults, except those given here.")  # fmt: skip
@option("--metrics-port", metavar="PORT", type=click.IntRange(1, 65535),
        help="Serve /metrics, /healthz and /readyz on this port.")  # fmt: skip
@option("--metrics-host", metavar="HOST", default=Settings.metrics_host, show_default=True,
        help="Serve them on this address.")  # fmt: skip
def serve(**given: Any) -> None:
    """Score a Kafka topic and learn from its labels. Start more workers to scale.

    The app keeps its model and its settings on the broker, so a later worker needs only --app. Any
    setting that a later worker is given changes that setting for the whole app.
    """
    from streamnb.cli.models import model_from, refuse_spam_options, settings_from

    app = options.app_from(given)
    model = model_from(given, default=partial(_first_model, app))
    refuse_spam_options(model, {"--category-field": given["categories"]})
    settings = Settings(
        layout=options.layout_from(given),
        label_window=timedelta(milliseconds=given["label_window"]),
        cache_bytes=given["cache_size"],
        state_dir=given["state_dir"],
        exit_at_end=given["exit_at_end"],
        metrics_port=given["metrics_port"],
        metrics_host=given["metrics_host"],
        silence=not given["no_silence"],
        keep_journal=given["keep_journal"],
        reasons=given["reasons"],
        schema_registry=given["schema_registry"],
        reset=given["reset_settings"],
    )
    source = click.get_current_context().get_parameter_source
    named = [_OPTIONS.get(name, name) for name in given if source(name) != ParameterSource.DEFAULT]
    named += [*settings_from(given), *["tenant"] * bool(given["tenant_field"])]
    log_to_stderr()

    from streamnb.cli.progress import saying_if_compiling
    from streamnb.service.worker.serve import Worker

    with saying_if_compiling():
        Worker(model, app, settings, named).run()


def _first_model(app: App) -> Any:
    """An empty one with the settings that the app began with, if it has begun."""
    from streamnb import catalog
    from streamnb.service.tools.export import stored_config

    config = stored_config(app)
    return config and catalog.from_recipe(config.header.recipe)
