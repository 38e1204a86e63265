"""`streamnb api`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from streamnb.cli import options
from streamnb.cli.log import log_to_stderr
from streamnb.cli.options import Given, option

if TYPE_CHECKING:
    from streamnb.service.api.sources import Source

# An app keeps these itself.
_FOR_A_FILE = {
    *("settings", "target", "costs", "text_fields", "label_field", "reporter_field"),
    *("tenant_field", "id_field", "ignored", "categories", "values"),
}


@click.command()
@options.app_options("journal", required=False)
@option("--load", metavar="FILE", help="Answer with this saved model, and follow no app.")
@option("--port", metavar="PORT", type=click.IntRange(1, 65535), default=8080, show_default=True,
        help="Listen on this port.")  # fmt: skip
@option("--host", metavar="HOST", default="127.0.0.1", show_default=True,
        help="Listen here. An address that others can reach needs --token-file.")  # fmt: skip
@option("--token-file", metavar="FILE", help="Require the bearer token that this file holds.")
@options.reasons_option
@options.set_option
@options.target_option
@options.cost_option
@options.field_options
@options.category_option
@options.values_option
def api(**given: Any) -> None:
    """Give verdicts over HTTP: POST a message, an array of them, or a raw e-mail to /predict.

    With --app, it uses that app's model, and keeps up with what the workers learn. With --load, it
    uses a saved model. It never learns from a request. The options from --set on apply only with
    --load, because an app keeps its own settings.
    """
    if bool(given["app"]) == bool(given["load"]):
        raise click.UsageError("give either --app or --load")
    load = _followed(given) if given["app"] else _saved(given)
    log_to_stderr()

    from streamnb.cli.progress import saying_if_compiling
    from streamnb.service.api.server import serve

    with saying_if_compiling():
        serve(load, given["host"], given["port"], given["token_file"])


def _followed(given: Given) -> Callable[[], "Source"]:
    context = click.get_current_context()
    for each in context.command.params:
        source = context.get_parameter_source(str(each.name))
        if each.name in _FOR_A_FILE and source == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{each.opts[0]} goes with --load; for an app, give it to serve")
    app = options.app_from(given)

    from streamnb.cli.models import prepare_numba
    from streamnb.service.api.sources import Followed

    prepare_numba()
    return partial(Followed, app, given["reasons"])


def _saved(given: Given) -> Callable[[], "Source"]:
    from streamnb.cli.models import model_from, refuse_spam_options
    from streamnb.engine.scoring import Extras
    from streamnb.models.min_risk import model_and_costs
    from streamnb.service.api.sources import Saved

    model, costs = model_and_costs(model_from(given | {"model": None}))
    refuse_spam_options(model, {"--category-field": given["categories"]})
    if costs and model.can_predict:
        costs.check(model.classes)
    extras, saved_at = Extras(costs, given["reasons"]), Path(given["load"]).stat().st_mtime
    return partial(Saved, model, options.layout_from(given), extras, saved_at)
