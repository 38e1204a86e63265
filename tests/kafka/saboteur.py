"""`streamnb`, with faults put in or guards taken out.

python -m tests.kafka.saboteur "kill:flush:2 no_fencing" serve --app ...
"""

import itertools
import os
import resource
import signal
import sys
import time

from streamnb.cli import main
from streamnb.kafka import confluent, kafka_python
from streamnb.service import session, state, status, task, writer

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


def freeze(step, nth):
    _signal_at(step, nth, signal.SIGSTOP)


def checkpoint_often():
    session.CHECKPOINT_SECONDS = session.FLUSH_SECONDS = 0.0


def slow_restore(seconds):
    _before(task.journal, "entries_in", lambda: time.sleep(float(seconds)))


def disk_holds(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), int(size)))


def no_fencing():
    """Commit offsets without showing the membership under which their records were read."""
    send = kafka_python.Producer.send_offsets
    kafka_python.Producer.send_offsets = lambda self, offsets, ticket: send(
        self, offsets, type(ticket)(ticket.group_id)
    )


def no_inherited_ids():
    task.Task._restore_states = lambda self, end: iter(())


if __name__ == "__main__":
    for order in sys.argv[1].split():
        name, *arguments = order.split(":")
        globals()[name](*arguments)
    main(sys.argv[2:], prog_name="streamnb")
