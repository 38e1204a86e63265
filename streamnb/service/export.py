"""An app's current model, rebuilt from its journal."""

from copy import deepcopy

from streamnb import catalog
from streamnb.errors import SetupError
from streamnb.kafka import topics
from streamnb.kafka.app import App
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.reader import Reader
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs
from streamnb.service.follower import JournalFollower, stored_header
from streamnb.service.journal import Header


def empty_model(app: App) -> AnyModel | None:
    """A model of the kind that the app's workers run, if any has run."""
    with Cluster(app) as cluster:
        topic = topics.existing(cluster, ["journal"]).get("journal")
        header = topic and stored_header(cluster, Reader(cluster), topic)
        return catalog.from_recipe(header.recipe) if header else None


def export(app: App, base: AnyModel | MinRisk | None = None) -> AnyModel:
    """Every lesson committed so far, added to `base`, the model that the app was started with."""
    with Cluster(app) as cluster:
        topic, reader = topics.require(cluster, "journal"), Reader(cluster)
        header = stored_header(cluster, reader, topic)
        if header is None:
            raise SetupError(f"{topic.name} is empty: no worker has served {app.name} yet")
        model, _ = model_and_costs(deepcopy(base) or catalog.from_recipe(header.recipe))
        if Header.of(model) != header:
            raise SetupError(
                f"{topic.name} belongs to {header}: give the same --load as its workers"
            )
        follower = JournalFollower(reader, topic, header, model, offsets={})
        for _ in follower.catch_up(cluster.high_watermarks(topic.partitions)):
            pass
        return model
