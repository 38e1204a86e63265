"""A worker's time on one connection: join the group, restore, then poll, score and commit.

Any error ends the session. The model in memory may then hold lessons that were never committed, so
it is dropped, and the next session starts afresh, from the checkpoint and the journal.
"""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress

from kafka import TopicPartition

from streamnb.errors import BrokerError, InputError
from streamnb.kafka.client import BATCH_RECORDS
from streamnb.kafka.member import RebalancedError
from streamnb.service.bad_label_log import BadLabelLog
from streamnb.service.status import PartitionStatus, Status
from streamnb.service.task import Context, Task
from streamnb.service.writer import Writer

log = logging.getLogger("streamnb")

_POLL_SECONDS = 0.1
_FOLLOW_SECONDS = 1.0  # the most to spend on peers' lessons between two batches
_BATCH_SECONDS = 2.0  # a slow model gets smaller batches, or the group would take it for dead
_SURVEY_SECONDS = 1.0
_REPORT_SECONDS = 30.0
FLUSH_SECONDS = 3.0  # between two saves of the join stores
CHECKPOINT_SECONDS = 30.0


class StoppedError(Exception):
    """A stop was requested, and the model holds only committed lessons."""


class Session:
    def __init__(self, context: Context, writer: Writer, status: Status) -> None:
        self._context, self._writer, self._status = context, writer, status
        self._tasks: list[Task] = []
        self._inputs = context.cluster.consumer()
        self._bad_label_log = BadLabelLog()
        self._batch_records = 200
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
        partitions = context.topics["journal"].partitions
        context.follower.check(context.cluster.high_watermarks(partitions))
        for _ in context.follower.catch_up(context.cluster.ends(partitions)):
            self._between_steps()

    def _take_assignment(self) -> None:
        context, status = self._context, self._status
        self._tasks, status.ready, status.partitions = [], False, {}
        assigned = context.member.join()
        self._between_steps()
        owned = sorted({partition.partition for partition in assigned})
        self._check_pairs(owned, assigned)
        context.state.save_stores(keeping=owned)
        tasks = []
        for partition in owned:
            tasks.append(task := Task(partition, context))
            for _ in task.restore():
                context.member.check()
                self._between_steps()
        self._tasks, status.ready = tasks, True
        self._inputs.assign(
            {tp: buffer.position for s in tasks for tp, buffer in s.buffers.items()}
        )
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
        busy = True
        while True:
            self._fetch(0 if busy else _POLL_SECONDS)
            self._follow()
            busy = self._commit_batch()
            self._between_steps()
            at_end = self._context.settings.exit_at_end and not self._lag()
            if at_end or time.monotonic() > self._next_survey:
                self._survey()
                if at_end and not self._lag():
                    return

    def _fetch(self, seconds: float) -> None:
        """A buffer that is full fetches no more, which bounds the memory."""
        buffers = {tp: buffer for task in self._tasks for tp, buffer in task.buffers.items()}
        self._inputs.pause([partition for partition, buffer in buffers.items() if buffer.full])
        for partition, records in self._inputs.poll(seconds).items():
            buffers[partition].add(records)
        for partition, buffer in buffers.items():
            buffer.position = self._inputs.position(partition)
        self._context.member.check()

    def _follow(self) -> None:
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while self._context.follower.poll() and time.monotonic() < deadline:
            pass

    def _commit_batch(self) -> bool:
        """Kafka commits first, so the join stores on disk are never ahead of the topics."""
        started, most = time.monotonic(), self._batch_records
        steps = {s: step for s in self._tasks if (step := s.step(self._asked_at, most))}
        if time.monotonic() > started + _BATCH_SECONDS:
            self._batch_records = max(most // 2, 1)
        elif any(buffer.queue for task in steps for buffer in task.buffers.values()):
            self._batch_records = min(2 * most, BATCH_RECORDS)
        if steps:
            self._writer.commit(list(steps.values()), self._context.member.ticket)
            self._status.commits += 1
        for task, step in steps.items():
            task.committed(step)
            self._status.count(step.output)
            self._bad_label_log.add(step.output.bad_labels)
        return bool(steps)

    def _lag(self) -> int:
        return sum(buffer.lag for task in self._tasks for buffer in task.buffers.values())

    def _survey(self) -> None:
        """Ask where the topics end. This is also how an idle worker notices a lost broker."""
        context, status = self._context, self._status
        inputs: Iterable[TopicPartition] = (tp for task in self._tasks for tp in task.buffers)
        asked_at = int(time.time() * 1000)
        ends = context.cluster.ends([*inputs, *context.topics["journal"].partitions])
        self._asked_at, self._next_survey = asked_at, time.monotonic() + _SURVEY_SECONDS
        for task in self._tasks:
            for partition, buffer in task.buffers.items():
                buffer.end = ends[partition]
        status.partitions = {task.partition: _status_of(task) for task in self._tasks}
        status.journal_lag = context.follower.lag(ends)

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
            log.info("%s; %s records behind", status, f"{self._lag():,}")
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
