"""An app's current model, from its latest snapshot and its journal."""

from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import despite_trims
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.service.config import Config
from streamnb.service.snapshots import Snapshots
from streamnb.service.tools.replica import Replica


def stored_config(app: App) -> Config | None:
    """The app's settings, if any worker has run."""
    with Cluster(app) as cluster:
        return despite_trims(lambda: Snapshots(cluster).config_or_header())


def export(app: App, base: AnyModel | MinRisk | None = None) -> AnyModel:
    """The app's model, with every lesson that is committed so far.

    Parameters
    ----------
    app
        The app's name and cluster.
    base
        The model that the app began with. It is needed only if the app began with a trained model
        and has no snapshot yet, which is so if only an earlier release has served it.
    """
    given = model_and_costs(base)[0] if base else None
    return despite_trims(lambda: _export(app, given))


def _export(app: App, base: AnyModel | None) -> AnyModel:
    with Cluster(app) as cluster:
        return Replica(cluster, base).model
