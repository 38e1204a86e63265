"""Commands on networks: `query` and `learn`."""

import json
from typing import TYPE_CHECKING, Any

import click

from streamnb.cli import options
from streamnb.cli.options import option
from streamnb.errors import InputError, counted, printable

if TYPE_CHECKING:
    from streamnb.network.net import BayesNet

_BAR = 30
_draw_option = option("--draw", metavar="FILE", help="Draw it with its marginals, as .svg or .png.")


@click.command()
@click.argument("network")
@click.argument("words", metavar="[VARIABLE]... [NAME=VALUE]...", nargs=-1)
@option("--joint", is_flag=True, help="One distribution over all the variables asked for.")
@option("--most-probable", is_flag=True, help="The likeliest states of all the rest together.")
@option("--samples", metavar="N", type=click.IntRange(min=1),
        help="Estimate from N draws, where an exact answer is too large.")  # fmt: skip
@option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="For --samples.")
@_draw_option
@option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def query(network: str, words: tuple[str, ...], **given: Any) -> None:
    """Ask a network file or a saved model about VARIABLEs, given NAME=VALUE evidence.

    With no VARIABLE, it shows all that are not in the evidence.
    """
    options.check_outputs({"--draw": given["draw"]}, [network])

    from streamnb.cli.models import value_of
    from streamnb.core.checks import spelled

    net = _network_in(network)
    evidence = {
        name: text if text in net.states.get(name, ()) else value_of(text)
        for name, text in options.pairs((w for w in words if "=" in w), "evidence").items()
    }
    for name, value in evidence.items():
        if value is not None and not net.has_value(name, value):
            states = ", ".join(map(spelled, net.states[name]))
            raise InputError(f"{name} has no state {value!r}; it has: {states}")
    asked = net.named(word for word in words if "=" not in word)
    if len(evidence) < len(words) - len(asked):
        raise InputError("the evidence gives one variable twice")
    if given["draw"]:
        net.draw(given["draw"], evidence)
        if not asked and not given["most_probable"]:
            return
    if given["most_probable"]:
        best = {
            n: spelled(s) for n, s in net.most_probable(evidence).items() if not asked or n in asked
        }
        lines = [printable(f"{name} = {state}") for name, state in best.items()]
        click.echo(json.dumps(best) if given["as_json"] else "\n".join(lines))
        return
    asked = asked or [name for name in net.variables if name not in evidence]
    answers = {}
    for names in [asked] if given["joint"] else [[name] for name in asked]:
        if given["samples"]:
            answer = net.estimate(names, evidence, given["samples"], given["seed"])
        else:
            answer = net.query(names if names[1:] else names[0], evidence)
        keys = (key if isinstance(key, tuple) else [key] for key in answer)
        answers[", ".join(names)] = dict(
            zip((", ".join(map(spelled, k)) for k in keys), answer.values(), strict=True)
        )
    if given["as_json"]:
        click.echo(json.dumps(answers))
    for name, answer in () if given["as_json"] else answers.items():
        _show(name, answer, bars=given["joint"] or name in net.states)


@click.command()
@click.argument("files", nargs=-1, required=True)
@option("-o", "--out", metavar="FILE", help="Write it here: BIF, or XMLBIF if it ends in .xml.")
@option("--save", metavar="FILE", help="Save it here with its counts, to go on learning.")
@_draw_option
@option("--start", metavar="FILE", help="A network whose graph the search starts from.")
@option("--order", metavar="A,B,...", help="An order of variables that edges must follow.")
@option("--require", metavar="PARENT:CHILD", multiple=True, help="An edge that it must have.")
@option("--forbid", metavar="PARENT:CHILD", multiple=True, help="An edge that it must not have.")
@options.set_option
@options.table_options
def learn(files: tuple[str, ...], **given: Any) -> None:
    """Learn a whole network, graph and tables, from the rows of FILES."""
    options.check_outputs({f"--{f}": given[f] for f in ("out", "save", "draw")}, files)
    if given["draw"] and not given["draw"].lower().endswith((".svg", ".png")):
        raise InputError("--draw: a picture must be .svg or .png")

    from streamnb.cli.learning import learned

    net = learned(files, given, _network_in(given["start"]).edges if given["start"] else [])
    for flag, write in (("out", net.write), ("save", net.save), ("draw", net.draw)):
        if given[flag]:
            write(given[flag])
    sizes = counted(len(net.variables), "variable"), counted(len(net.edges), "edge")
    click.echo(f"Learned {' and '.join(sizes)} from {counted(net.n_lessons, 'record')}")
    for child, parents in net.parents.items():
        if parents:
            click.echo(printable(f"  {', '.join(parents)} → {child}"))


def _network_in(path: str) -> "BayesNet":
    from streamnb.cli import models

    model = models.opened(path)
    model = getattr(model, "model", model)
    net: BayesNet = getattr(model, "net", model)
    if not models.is_network(net):
        raise InputError(f"{path} holds a {type(model).__name__}, which is not a network")
    return net


def _show(name: str, answer: dict[str, float], bars: bool) -> None:
    click.echo(printable(name))
    width = max(map(len, answer), default=0)
    for state, p in answer.items():
        figure = f"{p:.6f}  {'█' * round(p * _BAR)}" if bars else f"{p:.6g}"
        click.echo(printable(f"  {state:{width}}  {figure}".rstrip()))
