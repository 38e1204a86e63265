"""An app's current model, from its latest snapshot and its journal."""

from streamnb.errors import SetupError
from streamnb.kafka import topics
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader, despite_trims
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.service.config import Config, base_in
from streamnb.service.follower import JournalFollower
from streamnb.service.restore import starting_point
from streamnb.service.snapshots import Snapshots


def stored_config(app: App) -> Config | None:
    """The app's settings, if any worker has run."""
    with Cluster(app) as cluster:
        return despite_trims(lambda: Snapshots(cluster).config_or_header())


def export(app: App, base: AnyModel | MinRisk | None = None) -> AnyModel:
    """The app's model, with every lesson that is committed so far.

    `base` is the model that the app began with. It is needed only if the app has no snapshot yet,
    because the last release ran it.
    """
    given = model_and_costs(base)[0] if base else None
    return despite_trims(lambda: _export(app, given))


def _export(app: App, base: AnyModel | None) -> AnyModel:
    with Cluster(app) as cluster:
        topic, known = topics.require(cluster, "journal"), Snapshots(cluster)
        if not (config := known.config_or_header()):
            raise SetupError(f"{topic.name} is empty: no worker has served {app.name} yet")
        if base and base.n_lessons and not base_in(base, config.header):
            raise SetupError(f"{topic.name} belongs to {config.header}: leave out --load")
        model, offsets = starting_point(cluster, topic, known, config, base)
        follower = JournalFollower(Reader(cluster), topic, config.header, model, offsets)
        follower.check(ends := cluster.high_watermarks(topic.partitions))
        for _ in follower.catch_up(ends):
            pass
        return model
