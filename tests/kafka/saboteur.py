"""`streamnb`, with faults put in or guards taken out.

python -m tests.kafka.saboteur "kill:flush:2 no_fencing" serve --app ...
"""

import ctypes
import itertools
import os
import re
import resource
import signal
import sys
import time

from streamnb.cli import main
from streamnb.engine import decoder, join, reconcile
from streamnb.engine.store import join_store, messages
from streamnb.kafka import confluent, kafka_python, topics
from streamnb.kafka.cluster import Cluster
from streamnb.kafka.seams import Admin
from streamnb.service import journal, snapshots
from streamnb.service.monitoring import metrics, status
from streamnb.service.worker import rebuild, session, snapshotter, state, task, watchdog, writer

CLIENT = confluent if "confluent" in sys.argv else kafka_python

STEPS = {
    "begin": (CLIENT.Producer, "begin"),
    "pages": (writer.Writer, "_send_pages"),
    "flush": (CLIENT.Producer, "confirm"),
    "offsets": (CLIENT.Producer, "send_offsets"),
    "commit": (CLIENT.Producer, "commit"),
    "store": (task.Task, "committed"),
    "after": (status.Status, "count"),
    "checkpoint": (state.os, "fsync"),
}

# The steps of a snapshot and a trim, of an undo, and of a change of partitions.
SNAPSHOT_STEPS = {
    "chunks": (snapshots, "_send_chunks"),
    "head": (snapshots, "encoded"),
    "read_back": (snapshotter, "_read_back"),
    "trim": (topics, "delete_before"),
    "half_trimmed": (Admin, "delete_records"),
}
UNDO_STEPS = {
    "withdraw": (join.Join, "forget"),
    "erasure": (join.Join, "note"),
    "note": (join_store.JoinStore, "note"),
    "scrub": (messages.MessageCache, "erase"),
}
GROWTH_STEPS = {
    "publish": (snapshots, "write"),
    "grow": (Admin, "create_partitions"),
    "grown": (topics, "_awaited"),
    "settle": (reconcile, "_settle"),
}


def _before(owner, name, action):
    original = getattr(owner, name)

    def wrapper(*arguments, **settings):
        action()
        return original(*arguments, **settings)

    setattr(owner, name, wrapper)


def _signal_at(step, nth, number):
    """Send this process a signal just before that step of its nth transaction."""
    begun = []
    sent = itertools.count()

    def strike():
        if len(begun) >= int(nth) and not next(sent):
            print("struck", flush=True)
            os.kill(os.getpid(), number)

    _before(*STEPS[step], strike)
    _before(*STEPS["begin"], lambda: begun.append(1))


def kill(step, nth):
    _signal_at(step, nth, signal.SIGKILL)


def kill_in(step, nth):
    """Die just before the nth time of that step, or if `nth` is 0, in the commit after it."""
    calls, commit = itertools.count(1), []

    def strike():
        if next(calls) == int(nth):
            os.kill(os.getpid(), signal.SIGKILL)
        commit.append(nth == "0")

    _before(*(SNAPSHOT_STEPS | UNDO_STEPS | GROWTH_STEPS)[step], strike)
    _before(*STEPS["store"], lambda: any(commit) and os.kill(os.getpid(), signal.SIGKILL))


def freeze_in(step):
    calls = itertools.count()

    def strike():
        if not next(calls):
            print("struck", flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)

    _before(*SNAPSHOT_STEPS[step], strike)


def garbled_snapshots():
    send = snapshots._send_chunks
    snapshots._send_chunks = lambda *to: send(*to[:3], to[3][::-1], to[4])


HARMS = {
    b"RAISE": lambda: [][0],
    b"CRASH": lambda: ctypes.string_at(0),
    b"SPIN": lambda: re.match(r"(a+)+b", "a" * 99),
    b"WEDGE": lambda: ctypes.PyDLL(None).system(b"sleep 20"),  # which no signal interrupts
}


def poison(seconds):
    """A record that holds one of these words does that to whoever reads it."""
    watchdog.STALL_SECONDS, parsed = float(seconds), decoder.Decoder._parsed
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def harmed(self, records, parse):
        for word, harm in HARMS.items():
            if any(word in value for value in records.values):
                harm()
        return parsed(self, records, parse)

    decoder.Decoder._parsed = harmed


def stuck_after(seconds):
    metrics.STUCK_SECONDS = Cluster.longest_transaction = int(seconds)


def out_of_memory():
    """Whatever the record."""
    messages = decoder.Decoder.messages
    decoder.Decoder.messages = lambda self, some: bytes(2**60) if some else messages(self, some)


def freeze(step, nth):
    _signal_at(step, nth, signal.SIGSTOP)


def checkpoint_often():
    session.CHECKPOINT_SECONDS = session.FLUSH_SECONDS = 0.0


def slow_rebuild(seconds):
    _before(rebuild, "_times_held", lambda: time.sleep(float(seconds)))


def slow_restore(seconds):
    _before(journal, "entries_in", lambda: time.sleep(float(seconds)))


def disk_holds(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), int(size)))


def no_fencing():
    """Commit offsets without showing the membership under which their records were read."""
    send = kafka_python.Producer.send_offsets
    kafka_python.Producer.send_offsets = lambda self, offsets, ticket: send(
        self, offsets, type(ticket)(ticket.group_id)
    )


def no_inherited_ids():
    rebuild._states = lambda *_: iter(())


if __name__ == "__main__":
    for order in sys.argv[1].split():
        name, *arguments = order.split(":")
        globals()[name](*arguments)
    main(sys.argv[2:], prog_name="streamnb")
