"""A worker's time on one connection: join the group, take over partitions, and run the pipeline.

Any error ends the session. The model in memory may then hold lessons that were never committed, so
it is dropped, and the next session starts afresh, from the checkpoint and the journal.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property

from streamnb.engine.drift import drift_of
from streamnb.errors import InputError, ModelFileError
from streamnb.kafka.member import RebalancedError
from streamnb.kafka.reader import Reader
from streamnb.service.monitoring.status import Status
from streamnb.service.snapshots import Snapshot
from streamnb.service.worker import repartition
from streamnb.service.worker.context import Context
from streamnb.service.worker.enrolment import ReconfiguredError
from streamnb.service.worker.inspection import Inspection
from streamnb.service.worker.pipeline import Pipeline
from streamnb.service.worker.snapshotter import Snapshotter
from streamnb.service.worker.takeover import Takeover
from streamnb.service.worker.task import Task
from streamnb.service.worker.writer import Writer

log = logging.getLogger("streamnb")

_SURVEY_SECONDS = 1.0
_REPORT_SECONDS = 30.0
_UNUSED_SECONDS = 600.0  # for which a join store is kept in case its partition comes back
FLUSH_SECONDS = 3.0  # between two saves of the join stores
CHECKPOINT_SECONDS = 30.0


class StoppedError(Exception):
    """A stop was requested, and the model holds only committed lessons."""


class Session:
    def __init__(
        self, context: Context, writer: Writer, snapshotter: Snapshotter, status: Status
    ) -> None:
        self._context, self._snapshotter, self._status = context, snapshotter, status
        self._pipeline, self._inspection = Pipeline(context, writer, status), Inspection(context)
        self._asked_at = 0  # when the inputs' ends were last asked for, in Kafka's time
        self._next_survey = self._next_flush = 0.0
        self._next_report = time.monotonic() + _REPORT_SECONDS
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        self._checkpointed, self._reported = dict(context.follower.offsets), str(status)
        self._compared: Snapshot | None = None
        self._announced: object = None  # the membership that the log last told of

    def run(self) -> None:
        """Work until a stop is requested or, with `exit_at_end`, until the inputs end."""
        self._status.note_progress()
        try:
            with suppress(StoppedError), closing(self._pipeline):
                self._adopt_decisions()
                self._catch_up()  # before joining, so that a long restore holds up nobody
                while True:
                    with suppress(RebalancedError):
                        self._take_assignment()
                        self._work()
                        break
                self._catch_up()
        except ReconfiguredError:
            self._checkpoint()
            raise
        self._status.ready = False
        self._status.lessons = self._context.follower.model.n_lessons
        self._warn_of_costs()
        self._checkpoint()
        self._snapshotter.finish(self._context, leads=0 in self._pipeline.tasks)

    def _catch_up(self) -> None:
        context = self._context
        if partitions := context.follower.partitions:
            context.follower.check(context.cluster.high_watermarks(partitions))
            for _ in self._following(context.follower.catch_up(context.cluster.ends(partitions))):
                pass

    def _following(self, steps: Iterator[None]) -> Iterator[None]:
        offsets = dict(self._context.follower.offsets)
        for _ in steps:
            if offsets != self._context.follower.offsets:
                offsets = dict(self._context.follower.offsets)
                self._status.note_progress()
            self._between_steps()
            yield

    def _take_assignment(self) -> None:
        """Join stores are rebuilt later, while the partitions that need none go on."""
        context, status, before = self._context, self._status, self._pipeline.tasks
        status.ready, status.partitions = False, {}
        self._pipeline.assign({})
        topics, assigned = context.topics, context.member.join()
        status.note_progress()
        self._between_steps()
        n_served = min(topics[role].n_partitions for role in ("messages", "labels", "journal"))
        owned = [p for p in range(n_served) if topics["messages"][p] in assigned]
        context.state.save_stores(keeping=owned)
        context.follower.leave_out(())
        takeover = Takeover(context, owned)
        for _ in self._following(takeover.catch_up()):
            context.member.check()
        context.follower.leave_out(owned)
        tasks = {p: Task(p, context, takeover.place(p)) for p in owned}
        for partition in tasks.keys() & before.keys():
            tasks[partition].is_suspect &= before[partition].may_be_harmed
        self._pipeline.assign(tasks)
        self._reconcile_if_grown()

    def _work(self) -> None:
        pipeline, stop = self._pipeline, self._context.cluster.stop
        at_end = False
        while True:
            if self._context.gate.is_stuck():
                self._status.ready = False
            elif not self._status.ready and not any(t.chore for t in pipeline.tasks.values()):
                pipeline.finish()
                self._become_ready()
            has_backlog = pipeline.turn(self._asked_at)
            if has_backlog and time.monotonic() < self._next_survey and not stop.requested:
                at_end = False
                continue
            pipeline.finish()
            self._between_steps()
            may_end = self._context.settings.exit_at_end and self._status.ready
            at_end, was_at_end = may_end and not pipeline.lag, at_end
            if at_end or time.monotonic() > self._next_survey:
                at_end &= not self._survey() and not pipeline.lag
                if at_end and was_at_end:  # so the clocks have moved on to now, in a last turn
                    return

    def _become_ready(self) -> None:
        context, status = self._context, self._status
        status.ready = True
        self._survey()
        if self._announced != context.member.ticket:
            self._announced = context.member.ticket
            log.info(
                "serving %s, partitions %s; the model holds %s lessons", context.cluster.app.name,
                list(self._pipeline.tasks), f"{context.follower.model.n_lessons:,}",
            )  # fmt: skip

    def _survey(self) -> int:
        """Ask how the topics stand. This is also how an idle worker notices a lost broker.

        Returns how much is left to reconcile between partitions.
        """
        context, status, pipeline = self._context, self._status, self._pipeline
        buffers = {tp: b for task in pipeline.tasks.values() for tp, b in task.buffers.items()}
        journal = context.topics["journal"].partitions
        asked_at = int(time.time() * 1000)
        is_sound = self._inspection.check()
        ends = context.cluster.ends([*buffers, *journal, *context.snapshots.partitions])
        self._asked_at, self._next_survey = asked_at, time.monotonic() + _SURVEY_SECONDS
        for partition, buffer in buffers.items():
            buffer.end = ends[partition]
        context.snapshots.read(ends)
        if not context.config.runs_as(context.snapshots.config):
            raise ReconfiguredError("the app's settings have changed")
        if self._adopt_decisions():
            raise RebalancedError  # the membership stands, but the tasks need the new model
        self._snapshotter.take_if_due(context, leads=0 in pipeline.tasks)
        self._reconcile_if_grown()
        unreconciled = pipeline.repartition.lag(ends) if pipeline.repartition else 0
        status.partitions = {partition: task.status for partition, task in pipeline.tasks.items()}
        status.journal_lag = context.follower.lag(ends) + unreconciled
        taken = context.snapshots.latest.time if context.snapshots.latest else context.config.began
        status.snapshot_age_seconds = (asked_at - taken) / 1000 if taken else 0.0
        status.is_blocked = not is_sound
        if not pipeline.lag:
            status.note_progress(is_sure=status.ready)
        pipeline.wake_all()
        return unreconciled

    def _adopt_decisions(self) -> bool:
        """Go on from a new snapshot whose model has chosen other bins or another structure."""
        context, before = self._context, self._compared
        self._compared = context.snapshots.latest
        latest = context.snapshots.dissent(context.follower.model, before)
        if not latest or (before and latest.writer == context.writer_id):
            return False
        try:
            model = context.config.fitted(context.snapshots.load(latest))
        except ModelFileError as error:
            log.warning("%s", error)
            return False
        context.follower.start_from(model, latest.offsets)
        self._checkpointed = {}
        return True

    def _reconcile_if_grown(self) -> None:
        context, pipeline = self._context, self._pipeline
        clock = min((task.join.clock for task in pipeline.tasks.values()), default=self._asked_at)
        is_recent = repartition.is_recent(context, clock)
        if is_recent and self._status.ready and not pipeline.repartition:
            pipeline.repartition = repartition.Repartition(context, self._reader, pipeline.tasks)
        elif pipeline.repartition and not is_recent:
            pipeline.repartition = None
            self._reader.start({})
        for task in pipeline.tasks.values():
            task.join.has_rivals = is_recent

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._context.cluster)

    def _between_steps(self) -> None:
        """Called only where the model holds nothing uncommitted."""
        context, status, now = self._context, self._status, time.monotonic()
        model = context.follower.model
        status.lessons, status.table_fill = model.n_lessons, model.fill
        status.drift = drift_of(model)
        if context.cluster.stop.requested:
            raise StoppedError
        if now > self._next_flush:
            context.state.save_stores()
            if status.ready:
                context.state.delete_unused(min(context.settings.window_ms / 4000, _UNUSED_SECONDS))
            self._next_flush = time.monotonic() + FLUSH_SECONDS
        if now > self._next_checkpoint:
            self._checkpoint()
        if now > self._next_report and str(status) != self._reported:
            self._reported, self._next_report = str(status), now + _REPORT_SECONDS
            log.info("%s; %s records behind", status, f"{self._pipeline.lag:,}")
            self._warn_of_costs()

    def _warn_of_costs(self) -> None:
        """A class that has a cost may yet come, so the worker cannot refuse it."""
        costs, model = self._context.extras.costs, self._context.follower.model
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
