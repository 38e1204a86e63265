"""What files seem to hold, for `run` and `replay` when no option names a model."""

from collections import Counter
from contextlib import suppress
from enum import Enum, auto
from itertools import groupby

import click

from streamnb import catalog
from streamnb.cli.inputs import Inputs, wanted_from
from streamnb.cli.models import model_from, prepare_numba, settings_from, with_facts
from streamnb.cli.options import Given
from streamnb.engine.batch import Batch
from streamnb.errors import InputError
from streamnb.evaluation.scorecard import Scorecard
from streamnb.io.sources import Input, Sources
from streamnb.io.tables.dataset import Dataset
from streamnb.io.tables.prose import holds_messages
from streamnb.models.classifier import AnyModel
from streamnb.models.min_risk import MinRisk, model_and_costs

TABLE_MODEL, SORTED_TABLE_MODEL = "adaptive", "nb"

_LEAST_SORTED = 10  # rows of each class

_SPAM_OPTIONS = "tenant_field", "reporter_field", "spam_labels", "ham_labels"
_FIELD_SETTINGS = {"categories", "tenant"}


class Contents(Enum):
    MESSAGES = auto()  # or else what cannot be read, which the reading will then report
    TABLE = auto()
    EITHER = auto()  # one column of a word or two, and labels that the spam filter understands


def contents_of(opened: Sources, given: Given) -> Contents:
    """By the options, and by the first rows of each file."""
    if _is_for_spam(given) or given["text_fields"] or opened.has_mail:
        return Contents.MESSAGES
    try:
        if any(map(holds_messages, opened.tables(wanted_from(given)))):
            return Contents.MESSAGES
    except InputError:
        return Contents.MESSAGES
    with suppress(InputError):
        sources = Inputs(opened, given, _empty("spam", given), False, needs_labels=True).sources
        if max(map(_usable_labels, sources)) > 0.5:
            return Contents.MESSAGES if all(s.is_prose for s in sources) else Contents.EITHER
    return Contents.TABLE


def model_for(opened: Sources, given: Given) -> AnyModel | MinRisk:
    """Where the options name no model, the files choose it."""
    contents = None if given["model"] or given["load"] else contents_of(opened, given)
    if contents is Contents.EITHER:
        notice = f"Reading this as short messages. If it is a table, give --model {TABLE_MODEL}."
        click.echo(notice, err=True)
    if contents is not Contents.TABLE:
        return model_from(given)
    if not given["settings"] and _is_sorted(opened, given):
        click.echo(
            f"The rows are sorted by label, which --model {TABLE_MODEL} would take for drift, so "
            f"this uses --model {SORTED_TABLE_MODEL}. Shuffle them for a better model.",
            err=True,
        )
        return model_from(given | {"model": SORTED_TABLE_MODEL})
    return model_from(given | {"model": TABLE_MODEL})


def likeliest_model(opened: Sources, given: Given) -> AnyModel:
    """One that can send the files: as spam, as other texts, or else with every column."""
    spam = _empty("spam", given)
    if _is_for_spam(given):
        return spam
    if contents_of(opened, given) is Contents.MESSAGES:
        for model in (spam, _empty("text", given)):
            with suppress(InputError):
                sources = Inputs(opened, given, model, own_ids=False).sources
                if all(s.is_prose and (model is not spam or _usable_labels(s)) for s in sources):
                    return model
    return _empty(TABLE_MODEL, given)


def _is_for_spam(given: Given) -> bool:
    return any(map(given.get, _SPAM_OPTIONS)) or bool(_FIELD_SETTINGS & settings_from(given).keys())


def _empty(kind: str, given: Given) -> AnyModel:
    prepare_numba()
    return model_and_costs(with_facts(catalog.create(kind, {}), given))[0]


def check_order(model: AnyModel, card: Scorecard, given: Given) -> None:
    """After a run, for rows whose first ones did not show that they are sorted."""
    is_guessed = model.kind == TABLE_MODEL and not (given["model"] or given["load"])
    if is_guessed and _are_sorted(card.label_counts, card.label_runs):
        raise InputError(
            "the rows are sorted by label, so the model has learned to predict the last one: "
            f"shuffle them or give --model {SORTED_TABLE_MODEL}; or if that order is drift, give "
            f"--model {TABLE_MODEL}"
        )


def _are_sorted(labels: Counter[str], n_runs: int) -> bool:
    return 1 < len(labels) == n_runs and min(labels.values()) >= _LEAST_SORTED


def _is_sorted(opened: Sources, given: Given) -> bool:
    """Whether the first rows of the first labelled file have each class in one run."""
    with suppress(InputError):
        for source in Inputs(opened, given, _empty(TABLE_MODEL, given), False).sources:
            if source.has_labels and isinstance(source, Dataset):
                labels = list(map(str, source.first_labels))
                return _are_sorted(Counter(labels), len(list(groupby(labels))))
    return False


def _usable_labels(source: Input) -> float:
    """The share of its first labels that can be used, or 0 if it has no column of them."""
    if not (source.has_labels and isinstance(source, Dataset)):
        return source.has_labels
    batch, _ = next(iter(source), (Batch.of([]), None))
    good, bad = sum(y is not None for y in batch.labels), sum(map(bool, batch.label_faults))
    return good / (good + bad) if bad else 1
