"""The readable summary of a run."""

from pathlib import Path

from streamnb.cli.inputs import Inputs
from streamnb.cli.terminal import counted, printable
from streamnb.stream.scorecard import Scorecard


def summary(card: Scorecard, inputs: Inputs, seconds: float) -> str:
    rows = [("Read", columns) for columns in _columns_read(inputs)]
    verdicts = [f"{n:,} {name or 'with no verdict yet'}" for name, n in card.verdicts.most_common()]
    rows.append(("Scored", f"{counted(card.records, 'record')} in {seconds:.2f} s"))
    rows.append(("Verdicts", ", ".join(verdicts)))
    rows.append(("Learned", counted(card.labelled, "label")))
    if inputs.rejected:
        rows.append(("Rejected", counted(inputs.rejected, "row")))
    if card.labelled:
        mistakes = [
            f"{n:,} {label} " + (f"taken for {verdict}" if verdict else "with no verdict")
            for (label, verdict), n in card.confusion.most_common()
            if label != verdict
        ]
        rows.append(
            ("Errors", f"{card.errors:,}" + (f": {', '.join(mistakes)}" if mistakes else ""))
        )
        rows.append(("Accuracy", f"{card.accuracy:.2%}"))
        if (auc := card.auc) is not None:
            rows.append(("AUC", f"{auc:.5f}"))
        rows.append(("Log loss", f"{card.log_loss:.4f}"))
    return "\n".join(f"{name:10}{printable(text)}" for name, text in rows)


def _columns_read(inputs: Inputs) -> list[str]:
    return [
        f"{Path(dataset.file.name).name}: text from column "
        f"{' and '.join(map(repr, dataset.layout.text_fields))}, "
        + (
            f"labels from {dataset.layout.label_field!r}"
            if dataset.has_labels
            else "no labels found"
        )
        for dataset in inputs.datasets
    ]
