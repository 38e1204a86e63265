"""Where a model starts from: a checkpoint, a snapshot, or nothing."""

import logging
from collections.abc import Mapping
from copy import deepcopy

from streamnb.errors import ModelFileError, SetupError
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.topics import Topic
from streamnb.models.classifier import AnyModel
from streamnb.service.config import Config, base_in
from streamnb.service.follower import gone
from streamnb.service.snapshots import Snapshots, reaches

log = logging.getLogger("streamnb")

Start = tuple[AnyModel, Mapping[int, int]]
"""A model, and the journal offsets that it has reached."""


def starting_point(
    cluster: Cluster, journal: Topic, known: Snapshots, config: Config,
    given: AnyModel | None, checkpoint: Start | None = None,
) -> Start:  # fmt: skip
    """The latest model from which the journal leads on, under the app's present settings."""
    starts = {tp.partition: at for tp, at in cluster.starts(journal.partitions).items()}
    known.read_all()  # after the starts: a snapshot is written before the journal is trimmed
    found = checkpoint if checkpoint and reaches(checkpoint[1], starts) else None
    for head in reversed(known.heads.values()):
        if reaches(head.offsets, starts) and not (found and reaches(found[1], head.offsets)):
            try:
                return config.fitted(known.load(head)), head.offsets
            except ModelFileError as error:
                log.warning("%s; going on from an earlier state", error)
    if found:
        return config.fitted(found[0]), found[1]
    if any(starts.values()):
        raise gone(journal, max(starts, key=starts.__getitem__))
    if not config.header.base:
        return config.empty_model(), {}
    if base := base_in(given, config.header):
        return config.fitted(deepcopy(base)), {}
    raise SetupError(
        f"{journal.name} belongs to {config.header}, and no snapshot holds that file: give the "
        "same --load as the app's first worker, once more"
    )
