"""The work of `streamnb query`."""

import json
from collections.abc import Sequence
from typing import Any

import click

from streamnb.cli.models import value_of
from streamnb.cli.options import Given, pairs
from streamnb.errors import InputError
from streamnb.network import queries
from streamnb.network.net import BayesNet
from streamnb.utils.checks import spelled
from streamnb.wording import brief, listing, printable

_BAR = 30  # characters, for a probability of 1

Case = dict[str, dict[str, Any]]  # a question's `evidence`, `likelihood` and `do`


def answer(net: BayesNet, words: tuple[str, ...], given: Given) -> None:
    case = {
        "evidence": _values(net, [word for word in words if "=" in word], "the evidence"),
        "likelihood": _likelihood(net, given["likelihood"]),
        "do": _values(net, given["do"], "--do"),
    }
    asked = net.named(word for word in words if "=" not in word)
    if given["draw"]:
        net.draw(given["draw"], **case)
    if given["most_probable"]:
        _show_most_probable(net, asked, case, given["as_json"])
    elif asked or not given["draw"]:
        _show_posteriors(net, _posteriors(net, asked, case, given), given)


def _by_name(words: Sequence[str], source: str) -> dict[str, str]:
    if bad := [word for word in words if "=" not in word]:
        raise InputError(f"{source} must start with a variable's name and =, got {brief(bad[0])}")
    if len(found := pairs(words, source)) < len(words):
        raise InputError(f"{source} gives one variable twice")
    return found


def _likelihood(net: BayesNet, words: Sequence[str]) -> dict[str, Any]:
    found = {}
    for name, text in _by_name(words, "--likelihood").items():
        parts = [part.rpartition(":") for part in text.split(",")]
        weights = {state.strip(): value_of(weight) for state, colon, weight in parts if colon}
        if len(weights) < len(parts):
            raise InputError(
                f"--likelihood must give each state once, as in {name}=yes:0.8,no:0.2; "
                f"got {brief(text)}"
            )
        states = {spelled(state): state for state in net.states.get(name, ())}
        found[name] = {states.get(state, state): weight for state, weight in weights.items()}
    return found


def _values(net: BayesNet, words: Sequence[str], source: str) -> dict[str, Any]:
    known = net.states
    evidence = {
        name: text if text in known.get(name, ()) else value_of(text)
        for name, text in _by_name(words, source).items()
    }
    for name, value in evidence.items():
        if value is not None and not net.has_value(name, value):
            states = listing(map(spelled, known[name]))
            raise InputError(f"{name} has no state {value!r}; it has: {states}")
    return evidence


def _show_most_probable(net: BayesNet, asked: list[str], case: Case, as_json: bool) -> None:
    found = net.most_probable(**case)
    best = {name: spelled(state) for name, state in found.items() if not asked or name in asked}
    lines = [printable(f"{name} = {state}") for name, state in best.items()]
    click.echo(json.dumps(best) if as_json else "\n".join(lines))


def _show_posteriors(net: BayesNet, found: dict[str, dict[Any, float]], given: Given) -> None:
    posteriors = {
        title: {_spelled(states): p for states, p in posterior.items()}
        for title, posterior in found.items()
    }
    if given["as_json"]:
        click.echo(json.dumps(posteriors))
        return
    discrete = net.states
    for title, posterior in posteriors.items():
        click.echo(printable(title))
        width, bars = max(map(len, posterior), default=0), given["joint"] or title in discrete
        for state, p in posterior.items():
            figure = f"{p:.6f}  {'█' * round(p * _BAR)}" if bars else f"{p:.6g}"
            click.echo(printable(f"  {state:{width}}  {figure}".rstrip()))


def _posteriors(
    net: BayesNet, asked: list[str], case: Case, given: Given
) -> dict[str, dict[Any, float]]:
    if not (asked or given["joint"] or given["samples"]):
        return net.marginals(**case)
    asked = asked or [name for name in net.variables if name not in case["evidence"] | case["do"]]
    groups = [asked] if given["joint"] else [[name] for name in asked]
    if given["samples"]:
        evidence = queries.supposed(net.counts, **case)
        found = queries.estimates(net.counts, groups, evidence, given["samples"], given["seed"])
    else:
        found = [net.query(names if names[1:] else names[0], **case) for names in groups]
    return dict(zip(map(", ".join, groups), found, strict=True))


def _spelled(states: Any) -> str:
    return ", ".join(map(spelled, states if isinstance(states, tuple) else [states]))
