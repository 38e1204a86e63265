"""The work of `streamnb query`."""

import json
from typing import Any

import click

from streamnb.cli.models import value_of
from streamnb.cli.options import Given, pairs
from streamnb.errors import InputError
from streamnb.network.net import BayesNet
from streamnb.utils.checks import spelled
from streamnb.wording import listing, printable

_BAR = 30  # characters, for a probability of 1

Evidence = dict[str, Any]


def answer(net: BayesNet, words: tuple[str, ...], given: Given) -> None:
    evidence = _evidence(net, [word for word in words if "=" in word])
    asked = net.named(word for word in words if "=" not in word)
    if given["draw"]:
        net.draw(given["draw"], evidence)
    if given["most_probable"]:
        _show_most_probable(net, asked, evidence, given["as_json"])
    elif asked or not given["draw"]:
        asked = asked or [name for name in net.variables if name not in evidence]
        _show_posteriors(net, asked, evidence, given)


def _evidence(net: BayesNet, words: list[str]) -> Evidence:
    evidence = {
        name: text if text in net.states.get(name, ()) else value_of(text)
        for name, text in pairs(words, "evidence").items()
    }
    if len(evidence) < len(words):
        raise InputError("the evidence gives one variable twice")
    for name, value in evidence.items():
        if value is not None and not net.has_value(name, value):
            states = listing(map(spelled, net.states[name]))
            raise InputError(f"{name} has no state {value!r}; it has: {states}")
    return evidence


def _show_most_probable(net: BayesNet, asked: list[str], evidence: Evidence, as_json: bool) -> None:
    found = net.most_probable(evidence)
    best = {name: spelled(state) for name, state in found.items() if not asked or name in asked}
    lines = [printable(f"{name} = {state}") for name, state in best.items()]
    click.echo(json.dumps(best) if as_json else "\n".join(lines))


def _show_posteriors(net: BayesNet, asked: list[str], evidence: Evidence, given: Given) -> None:
    groups = [asked] if given["joint"] else [[name] for name in asked]
    posteriors = {", ".join(names): _posterior(net, names, evidence, given) for names in groups}
    if given["as_json"]:
        click.echo(json.dumps(posteriors))
        return
    for title, posterior in posteriors.items():
        click.echo(printable(title))
        width, bars = max(map(len, posterior), default=0), given["joint"] or title in net.states
        for state, p in posterior.items():
            figure = f"{p:.6f}  {'█' * round(p * _BAR)}" if bars else f"{p:.6g}"
            click.echo(printable(f"  {state:{width}}  {figure}".rstrip()))


def _posterior(
    net: BayesNet, names: list[str], evidence: Evidence, given: Given
) -> dict[str, float]:
    if given["samples"]:
        found = net.estimate(names, evidence, given["samples"], given["seed"])
    else:
        found = net.query(names if names[1:] else names[0], evidence)
    return {
        ", ".join(map(spelled, states if isinstance(states, tuple) else [states])): p
        for states, p in found.items()
    }
