"""The summary of a run, for a reader or for a program."""

import math
from pathlib import Path

from streamnb.cli.inputs import Inputs
from streamnb.engine.drift import Drift, drift_of
from streamnb.engine.layout import Layout
from streamnb.evaluation.scorecard import Scorecard
from streamnb.io.sources import Input
from streamnb.io.tables.dataset import Dataset
from streamnb.models.classifier import AnyModel
from streamnb.wording import counted, listing, printable, scale_name


def summary(
    model: AnyModel, card: Scorecard, inputs: Inputs, rejected: int, bad_labels: int, seconds: float
) -> str:
    rows = [("Read", columns) for columns in what_was_read(inputs)]
    if drift := drift_of(model):
        rows.append(("Model", f"{type(model).__name__} (--model {model.kind})"))
    verdicts = [f"{n:,} {name or 'with no verdict yet'}" for name, n in card.verdicts.most_common()]
    rows.append(("Scored", f"{counted(card.records, 'record')} in {seconds:.2f} s"))
    rows.append(("Verdicts", listing(verdicts, 12)))
    if card.decisions:
        rows.append(("Decisions", ", ".join(f"{n:,} {a}" for a, n in card.decisions.most_common())))
    rows.append(("Learned", counted(card.labelled, "label")))
    if card.silent:
        rows.append(("Silence", f"{counted(card.silent, 'unreported message')} learned as ham"))
    if bad_labels:
        rows.append(("Left out", f"{counted(bad_labels, 'label')} that could not be used"))
    if rejected:
        rows.append(("Rejected", counted(rejected, "row")))
    if card.labelled:
        mistakes = [
            f"{n:,} {label} " + (f"taken for {verdict}" if verdict else "with no verdict")
            for (label, verdict), n in card.confusion.most_common()
            if label != verdict
        ]
        rows.append(("Errors", f"{card.errors:,}: {listing(mistakes, 4)}" if mistakes else "0"))
        rows.append(("Accuracy", f"{card.accuracy:.2%}"))
        if (auc := card.auc) is not None:
            rows.append(("AUC", f"{auc:.5f}"))
        rows.append(("Log loss", f"{card.log_loss:.4f}"))
    if drift and model.n_lessons:
        rows.append(("Memory", _time_scale(drift)))
    return "\n".join(f"{name:10}{printable(text)}" for name, text in rows)


def figures(
    model: AnyModel, card: Scorecard, inputs: Inputs, rejected: int, bad_labels: int
) -> dict[str, object]:
    return {
        "records": card.records,
        "labelled": card.labelled,
        "silent": card.silent,
        "rejected": rejected,
        "bad_labels": bad_labels,
        "errors": card.errors,
        "accuracy": card.accuracy,
        "auc": card.auc,
        "log_loss": card.log_loss,
        "read": list(map(_columns, inputs.sources)),
        **_drift_figures(model),
    }


def _time_scale(drift: Drift) -> str:
    name, is_finite = scale_name(drift.time_scale), math.isfinite(drift.time_scale)
    scale = f"a half-life of {name} lessons" if is_finite else name
    return f"the final time scale is {scale}" + ("; the stream is drifting" * drift.is_drifting)


def _drift_figures(model: AnyModel) -> dict[str, object]:
    """JSON has no infinity, so the scale that never forgets is null, as a `half_life` is."""
    if not (drift := drift_of(model)):
        return {}
    scale = drift.time_scale if math.isfinite(drift.time_scale) else None
    return {"model": model.kind, "time_scale": scale, "is_drifting": drift.is_drifting}


def _columns(source: Input) -> dict[str, object]:
    layout = source.layout if isinstance(source, Dataset) else Layout(text_fields=())
    fields = {"text_fields": layout.text_fields, "label_field": layout.label_field}
    return {"name": source.name, **fields, "summary": str(source)}


def what_was_read(inputs: Inputs) -> list[str]:
    return [f"{Path(source.name).name}: {source}" for source in inputs.sources]
