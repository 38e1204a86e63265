"""The `streamnb` command. Commands import what they need when they run, to keep `--help` quick."""

import atexit
import gc
import os
import sys

import click

from streamnb.cli.api import api
from streamnb.cli.export import export
from streamnb.cli.moderate import label, review
from streamnb.cli.networks import learn, query
from streamnb.cli.repair import repair
from streamnb.cli.replay import replay
from streamnb.cli.run import demo, run
from streamnb.cli.saved import explain, inspect, merge
from streamnb.cli.serve import serve
from streamnb.cli.undo import undo
from streamnb.cli.watch import watch
from streamnb.errors import StreamnbError
from streamnb.wording import printable


class _Commands(click.Group):
    """Turns each error that a user can cause into one line."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except StreamnbError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(printable(message)) from None


@click.group(
    cls=_Commands,
    commands=[
        *(demo, run, serve, api, replay, watch, review, label, export, undo, repair),
        *(explain, inspect, merge, query, learn),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="streamnb")
def main() -> None:
    """Bayesian classifiers and networks that learn one record at a time, on files and on Kafka.

    Every option can also be set by an environment variable. For --state-dir, that is
    STREAMNB_STATE_DIR.
    """
    gc.set_threshold(50_000)  # batches make many objects, and hardly any cycles
    atexit.register(gc.freeze)  # or the last collection would walk all of Numba
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
