"""A worker's time on one connection: join the group, restore, then run the pipeline.

Any error ends the session. The model in memory may then hold lessons that were never committed, so
it is dropped, and the next session starts afresh, from the checkpoint and the journal.
"""

import logging
import time
from contextlib import suppress

from kafka import TopicPartition

from streamnb.errors import BrokerError, InputError
from streamnb.kafka.member import RebalancedError
from streamnb.service.pipeline import Pipeline
from streamnb.service.status import PartitionStatus, Status
from streamnb.service.task import Context, Task
from streamnb.service.writer import Writer

log = logging.getLogger("streamnb")

_SURVEY_SECONDS = 1.0
_REPORT_SECONDS = 30.0
FLUSH_SECONDS = 3.0  # between two saves of the join stores
CHECKPOINT_SECONDS = 30.0


class StoppedError(Exception):
    """A stop was requested, and the model holds only committed lessons."""


class Session:
    def __init__(self, context: Context, writer: Writer, status: Status) -> None:
        self._context, self._status = context, status
        self._pipeline = Pipeline(context, writer, status)
        self._asked_at = 0  # when the inputs' ends were last asked for, in Kafka's time
        self._next_survey = self._next_flush = 0.0
        self._next_report = time.monotonic() + _REPORT_SECONDS
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        self._checkpointed, self._reported = dict(context.follower.offsets), str(status)

    def run(self) -> None:
        """Work until a stop is requested or, with `exit_at_end`, until the inputs end."""
        with suppress(StoppedError):
            self._catch_up()  # before joining, so that a long restore holds up nobody
            while True:
                with suppress(RebalancedError):
                    self._take_assignment()
                    self._work()
                    break
            self._catch_up()
        self._status.ready = False
        self._status.lessons = self._context.follower.model.n_lessons
        self._warn_of_costs()
        self._checkpoint()

    def _catch_up(self) -> None:
        context = self._context
        if partitions := context.follower.partitions:
            context.follower.check(context.cluster.high_watermarks(partitions))
            for _ in context.follower.catch_up(context.cluster.ends(partitions)):
                self._between_steps()

    def _take_assignment(self) -> None:
        context, status = self._context, self._status
        status.ready, status.partitions = False, {}
        self._pipeline.assign({})
        assigned = context.member.join()
        self._between_steps()
        owned = sorted({partition.partition for partition in assigned})
        self._check_pairs(owned, assigned)
        context.state.save_stores(keeping=owned)
        context.follower.leave_out(())
        tasks = {partition: Task(partition, context) for partition in owned}
        for task in tasks.values():
            for _ in task.restore():
                context.member.check()
                self._between_steps()
        context.follower.leave_out(owned)
        self._pipeline.assign(tasks)
        status.ready = True
        self._survey()
        log.info(
            "serving %s, partitions %s; the model holds %s lessons",
            context.cluster.app.name, owned, f"{status.lessons:,}",
        )  # fmt: skip

    def _check_pairs(self, owned: list[int], assigned: set[TopicPartition]) -> None:
        topics = self._context.topics
        pairs = {topics[role][p] for role in ("messages", "labels") for p in owned}
        if assigned != pairs or any(p >= topics["journal"].n_partitions for p in owned):
            raise BrokerError("the input topics' partitions have changed")

    def _work(self) -> None:
        pipeline, stop = self._pipeline, self._context.cluster.stop
        while True:
            has_backlog = pipeline.turn(self._asked_at)
            if has_backlog and time.monotonic() < self._next_survey and not stop.requested:
                continue
            pipeline.finish()
            self._between_steps()
            at_end = self._context.settings.exit_at_end and not pipeline.lag
            if at_end or time.monotonic() > self._next_survey:
                self._survey()
                if at_end and not pipeline.lag:
                    return

    def _survey(self) -> None:
        """Ask where the topics end. This is also how an idle worker notices a lost broker."""
        context, status, tasks = self._context, self._status, self._pipeline.tasks
        buffers = {tp: buffer for task in tasks.values() for tp, buffer in task.buffers.items()}
        asked_at = int(time.time() * 1000)
        ends = context.cluster.ends([*buffers, *context.follower.partitions])
        self._asked_at, self._next_survey = asked_at, time.monotonic() + _SURVEY_SECONDS
        for partition, buffer in buffers.items():
            buffer.end = ends[partition]
        status.partitions = {partition: _status_of(task) for partition, task in tasks.items()}
        status.journal_lag = context.follower.lag(ends)
        self._pipeline.wake_all()

    def _between_steps(self) -> None:
        """Called only where the model holds nothing uncommitted."""
        status, model, now = self._status, self._context.follower.model, time.monotonic()
        status.alive_at, status.lessons, status.table_fill = now, model.n_lessons, model.fill
        if self._context.cluster.stop.requested:
            raise StoppedError
        if now > self._next_flush:
            self._context.state.save_stores()
            self._next_flush = time.monotonic() + FLUSH_SECONDS
        if now > self._next_checkpoint:
            self._checkpoint()
        if now > self._next_report and str(status) != self._reported:
            self._reported, self._next_report = str(status), now + _REPORT_SECONDS
            log.info("%s; %s records behind", status, f"{self._pipeline.lag:,}")
            self._warn_of_costs()

    def _warn_of_costs(self) -> None:
        """A class that has a cost may yet come, so the worker cannot refuse it."""
        costs, model = self._context.costs, self._context.follower.model
        try:
            if costs and model.can_predict:
                costs.check(model.classes)
        except InputError as error:
            log.warning("%s", error)

    def _checkpoint(self) -> None:
        """A large model is saved less often, so that this takes at most 5% of the time."""
        follower, started = self._context.follower, time.monotonic()
        self._context.state.save_stores()
        if follower.offsets != self._checkpointed:
            self._context.state.checkpoint(follower.model, follower.offsets)
            self._checkpointed = dict(follower.offsets)
        now = time.monotonic()
        self._next_checkpoint = now + max(CHECKPOINT_SECONDS, 20 * (now - started))


def _status_of(task: Task) -> PartitionStatus:
    join, cache = task.join, task.join.store.messages
    messages, labels = task.buffers.values()
    held = join.window
    if cache.has_dropped:
        held = min(held, max(join.clock - (cache.oldest_time or join.clock), 0))
    return PartitionStatus(
        messages.lag, labels.lag, join.store.states.n_waiting, cache.n_bytes, held / 1000,
        join.tally.judged, join.tally.errors,
    )  # fmt: skip
