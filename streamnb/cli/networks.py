"""Commands on networks: `query` and `learn`."""

from typing import Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.errors import InputError
from streamnb.wording import counted, printable

_draw_option = option(
    "--draw", metavar="FILE", help="Draw the network with its marginals, as .svg or .png."
)


@click.command()
@click.argument("network")
@click.argument("words", metavar="[VARIABLE]... [NAME=VALUE]...", nargs=-1)
@option("--likelihood", metavar="NAME=STATE:WEIGHT,...", multiple=True,
        help="Give soft evidence, as a weight for each state of a variable.")  # fmt: skip
@option("--do", metavar="NAME=VALUE", multiple=True, help="Set a variable by intervention.")
@option("--joint", is_flag=True, help="Give one distribution over all the VARIABLEs together.")
@option(
    "--most-probable",
    is_flag=True,
    help="Give the likeliest combination of states for the variables that are not observed.",
)
@option("--samples", metavar="N", type=click.IntRange(min=1),
        help="Estimate from N draws, where an exact answer is too large.")  # fmt: skip
@option(
    "--seed",
    metavar="N",
    type=click.IntRange(min=0),
    default=0,
    help="Seed the draws of --samples.",
)
@_draw_option
@option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def query(network: str, words: tuple[str, ...], **given: Any) -> None:
    """Ask a network for the probabilities of VARIABLEs, given NAME=VALUE evidence.

    NETWORK is a network file or a saved model. If you name no VARIABLE, the answer has all those
    that are neither observed nor set.
    """
    options.check_outputs({"--draw": given["draw"]}, [network])

    from streamnb.cli.models import network_in
    from streamnb.cli.work.query import answer

    answer(network_in(network), words, given)


@click.command()
@click.argument("files", nargs=-1, required=True)
@option("-o", "--out", metavar="FILE", help="Write the network as .bif, .xml, .net or .xdsl.")
@option("--save", metavar="FILE", help="Save the network with its counts, to go on learning.")
@_draw_option
@option(
    "--start",
    metavar="FILE",
    help="Start from this network's edges. They are all kept, unless --set revise=true.",
)
@option("--order", metavar="A,B,...", help="Let edges lead only forwards in this order.")
@option("--require", metavar="PARENT:CHILD", multiple=True, help="The graph must have this edge.")
@option(
    "--forbid", metavar="PARENT:CHILD", multiple=True, help="The graph must not have this edge."
)
@options.set_option
@options.table_options
def learn(files: tuple[str, ...], **given: Any) -> None:
    """Learn a network's graph and its tables from the rows of FILES."""
    options.check_outputs({f"--{f}": given[f] for f in ("out", "save", "draw")}, files)
    if given["draw"] and not given["draw"].lower().endswith((".svg", ".png")):
        raise InputError("--draw: a picture must be .svg or .png")

    from streamnb.cli.models import network_in
    from streamnb.cli.work.learn import learned

    net = learned(files, given, network_in(given["start"]).edges if given["start"] else [])
    for flag, write in (("out", net.write), ("save", net.save), ("draw", net.draw)):
        if given[flag]:
            write(given[flag])
    sizes = counted(len(net.variables), "variable"), counted(len(net.edges), "edge")
    click.echo(f"Learned {' and '.join(sizes)} from {counted(net.n_lessons, 'record')}")
    for child, parents in net.parents.items():
        if parents:
            click.echo(printable(f"  {', '.join(parents)} → {child}"))
