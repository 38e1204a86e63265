"""The report: one page, with no script and nothing to fetch."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamnb.evaluation.charts import Axis, Box, Line, Shading, chart, percent, round_ticks
from streamnb.evaluation.markup import Markup, table, tag
from streamnb.evaluation.notes import Mistake, Notes
from streamnb.evaluation.scorecard import Scorecard
from streamnb.evaluation.timeline import Timeline
from streamnb.features.cells import term_name
from streamnb.models.classifier import AnyModel
from streamnb.utils.kernel import Floats
from streamnb.wording import clipped, counted, listing, scale_name

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_CURVE_STEPS = 1000  # along each axis, which is finer than the chart's pixels
_THRESHOLDS = [0.1, 0.5, 0.9, 0.99, 0.999]
_MOST_CLASSES, _MOST_PARTS, _MOST_CHARACTERS = 30, 8, 400


def page(
    title: str, model: AnyModel, card: Scorecard, notes: Notes, timeline: Timeline,
    rejected: int, bad_labels: int,
) -> str:  # fmt: skip
    figures = {"Records": f"{card.records:,}", "Labelled": f"{card.labelled:,}"}
    others = {"Silent": card.silent, "Labels left out": bad_labels, "Rejected": rejected}
    figures |= {name: f"{n:,}" for name, n in others.items() if n}
    if card.labelled:
        figures |= {"Errors": f"{card.errors:,}", "Accuracy": f"{card.accuracy:.2%}"}
        figures |= {} if card.auc is None else {"AUC": f"{card.auc:.4f}"}
        figures["Log loss"] = f"{card.log_loss:.3f}"
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        tag("title", f"streamnb: {title}"),
        tag("style", Markup(Path(__file__).with_name("style.css").read_text("utf-8"))),
    )
    method = (
        f"streamnb's {type(model).__name__} scored each record first, and then learned its label."
    )
    body = tag(
        "body",
        tag("h1", title),
        tag("p", method if card.labelled else "No record had a label, so nothing could be judged."),
        tag("dl", *(tag("div", tag("dt", name), tag("dd", v)) for name, v in figures.items())),
        tag("main", *(_sections(model, card, notes, timeline) if card.labelled else ())),
    )
    return "<!DOCTYPE html>\n" + tag("html", head, body, lang="en")


def _sections(
    model: AnyModel, card: Scorecard, notes: Notes, timeline: Timeline
) -> Iterator[Markup]:
    x = Axis("Labels learned", round_ticks(max(notes.labelled, 5)), lambda n: f"{n:,.0f}")
    yield _learning_curve(notes, timeline, x)
    if timeline.points:
        yield _time_scales(timeline, x)
    if card.auc is not None:
        log_odds, counts = card.ranking.table()
        first, other = card.labels
        if other == model.classes[-1] or first not in model.classes:  # make the last the positive
            log_odds, counts, first, other = -log_odds[::-1], counts[::-1, ::-1], other, first
        p, names = np.exp(-np.logaddexp(0, -log_odds)), (card.labels[other], card.labels[first])
        yield from (_roc(counts, *names), _calibration(p, counts, names[1]))
        alone = {"class_": "wide"} if timeline.points else {}  # in its row of the page
        yield tag("section", *_confusion(card), *_thresholds(p, counts, *names), **alone)
    else:
        yield tag("section", tag("h2", "Classes"), _classes(card))
        yield tag("section", *_confusion(card), class_="wide")
    yield _evidence(notes.evidence(model))
    shown = [_mistake(each, model.class_name(each.message.label)) for each in notes.mistakes]
    intro = (
        "Each is explained as the model stood when it was made. The parts add up to the log-odds."
        " A positive part (red) spoke for the wrong verdict, and a negative one (blue) against it."
    )
    heading = tag("h2", "Worst mistakes"), tag("p", intro if shown else "There were none.")
    yield tag("section", *heading, *shown, class_="wide")


def _learning_curve(notes: Notes, timeline: Timeline, x: Axis) -> Markup:
    errors = notes.errors[: math.ceil(notes.labelled / notes.span)].cumsum()
    seen = np.minimum(np.arange(1, len(errors) + 1) * notes.span, notes.labelled)
    back = max(len(errors) // 10, 1)
    lately = (errors[back:] - errors[:-back]) / (seen[back:] - seen[:-back])
    so_far = errors / seen
    top = min(max(so_far[back // 4 :].max(), lately.max(initial=0), 0.01), 1)
    start = int(np.flatnonzero(so_far > top).max(initial=-1)) + 1  # the first few may not fit
    recent = f"last {counted(back * notes.span, 'label')}"
    lines = [
        Line("all so far", zip(seen[start:], so_far[start:], strict=True), "main"),
        Line(recent, zip(seen[back:], lately, strict=True), "second"),
    ]
    y = Axis("Errors", round_ticks(top), percent)
    return chart("Learning curve", x, y, lines, [_drift(timeline, y)])


def _time_scales(timeline: Timeline, x: Axis) -> Markup:
    """A lane for each scale, between the ends of the axis, which have no name."""
    lanes = {scale: i for i, scale in enumerate(sorted(timeline.points[0].trust))}
    names = {float(i): scale_name(scale) for scale, i in lanes.items()}
    y = Axis("Half-life in lessons", [-0.6, *names, len(names) - 0.4], lambda i: names.get(i, ""))
    boxes = [
        Box(span, (i - 0.35, i + 0.35), trust[scale])
        for span, trust in timeline.parts()
        for scale, i in lanes.items()
    ]
    spans = listing((f"{start:,} to {end:,}" for start, end in timeline.stretches), 4)
    note = "The stronger the blue, the more the model trusted that scale. " + (
        f"It found drift at labels {spans}." if spans else "It found no drift."
    )
    shadings = [_drift(timeline, y), Shading("trust", boxes, "trust")]
    return chart("Time scale", x, y, [], shadings, note)


def _drift(timeline: Timeline, y: Axis) -> Shading:
    boxes = [Box(span, (y.ticks[0], y.ticks[-1])) for span in timeline.stretches]
    return Shading("drift", boxes, "drift")


def _roc(counts: Floats, negative: str, positive: str) -> Markup:
    rates = np.pad(counts[:, ::-1].cumsum(axis=1), [(0, 0), (1, 0)]) / counts.sum(axis=1)[:, None]
    x = Axis(f"{negative} taken for {positive}", [1e-4, 1e-3, 0.01, 0.1, 1], percent, math.log)
    y = Axis(f"{positive} caught", round_ticks(1), percent)
    chance = [(p, p) for p in np.geomspace(1e-4, 1, 60)]
    # Both rates only rise, so their sum says how far along the curve a point is.
    along = np.log(np.maximum(rates[0], x.ticks[0])) / -math.log(x.ticks[0]) + rates[1]
    shown = [*np.unique(np.ceil(along * _CURVE_STEPS), return_index=True)[1], -1]
    lines = [Line("the model", rates.T[shown].tolist(), "main"), Line("chance", chance, "guide")]
    return chart("ROC curve", x, y, lines)


def _calibration(p: Floats, counts: Floats, positive: str) -> Markup:
    tenth, totals = np.minimum(p * 10, 9).astype(int), counts.sum(axis=0)
    n, said, were = (np.bincount(tenth, weights) for weights in (totals, p * totals, counts[1]))
    points = zip(said[n > 0] / n[n > 0], were[n > 0] / n[n > 0], strict=True)
    x = Axis(f"P({positive}) given, by tenths", round_ticks(1), percent)
    y = Axis(f"Were {positive}", round_ticks(1), percent)
    lines = [Line("the model", points, "main"), Line("perfect", [(0, 0), (1, 1)], "guide")]
    return chart("Calibration", x, y, lines)


def _thresholds(p: Floats, counts: Floats, negative: str, positive: str) -> Iterator[Markup]:
    rows = []
    for threshold in _THRESHOLDS:
        false, missed = counts[0, p > threshold].sum(), counts[1, p <= threshold].sum()
        cells = zip((false, missed), counts.sum(axis=1), strict=True)
        rows.append([threshold, *(f"{n:,.0f} ({n / total:.2%})" for n, total in cells)])
    yield tag("h2", "Thresholds", style="margin-top: 18px")
    yield table(
        [f"P({positive}) above", f"False positives ({negative})", f"Missed {positive}"], rows
    )


def _classes(card: Scorecard) -> Markup:
    rows = []
    for name, n in card.label_counts.most_common(_MOST_CLASSES):
        right = card.confusion[name, name]
        said = sum(count for (_, verdict), count in card.confusion.items() if verdict == name)
        rows.append([name, f"{n:,}", f"{right / n:.1%}", f"{right / said:.1%}" if said else ""])
    return table(["Class", "Records", "Recall", "Precision"], rows)


def _confusion(card: Scorecard) -> Iterator[Markup]:
    totals = card.label_counts
    labels = sorted(label for label, _ in totals.most_common(_MOST_CLASSES))
    others = {verdict for _, verdict in card.confusion} - totals.keys()
    verdicts = [*labels, *sorted(others, key=str)[:_MOST_CLASSES]]

    def cell(label: str, verdict: str | None) -> Markup:
        n, colour = card.confusion[label, verdict], "good" if label == verdict else "bad"
        shade = f"background: rgba(var(--{colour}), {0.45 * math.sqrt(n / totals[label]):.2f})"
        return tag("td", f"{n:,}", style=shade)

    yield tag("h2", "Confusion matrix")
    if len(totals) > len(labels):
        yield tag("p", f"The {len(labels)} commonest of {len(totals):,} classes.")
    rows = [[label, *(cell(label, verdict) for verdict in verdicts)] for label in labels]
    yield table(["Label \\ verdict", *(verdict or "(none yet)" for verdict in verdicts)], rows)


def _evidence(by_class: dict[str, list[tuple[str, float, int]]]) -> Markup:
    tables = [
        table([f"For {name}", "Log-odds", "Records"], [(p, f"{w:+.2f}", n) for p, w, n in parts])
        for name, parts in list(by_class.items())[:_MOST_CLASSES]
    ]
    intro = tag(
        "p",
        "What weighs most in the final model, on a sample of up to 500 records. Common evidence"
        " ranks higher: the order is by log-odds times the square root of the number of records.",
    )
    heading = tag("h2", "Strongest evidence")
    return tag("section", heading, intro, tag("div", *tables, class_="classes"), class_="wide")


def _mistake(mistake: Mistake, label: str) -> Markup:
    x, record, why = mistake.message.x, mistake.message.record, mistake.explanation
    text = x if isinstance(x, str) else ", ".join(map(term_name, x, x.values()))
    sign = 1 if why.towards == mistake.verdict else -1
    parts = [(name, value) for name, value in why.strongest(_MOST_PARTS) if round(value, 2)]
    return tag(
        "article",
        tag("h3", f"{label} taken for {mistake.verdict}: P({label}) = {mistake.p_label:.2g}"),
        tag("p", f"{Path(record.topic).name}, line {record.offset:,}", style="margin: 0"),
        tag("blockquote", clipped(" ".join(text.split()), _MOST_CHARACTERS), dir="auto"),
        *(_part(name, sign * value) for name, value in parts),
    )


def _part(name: str, towards_verdict: float) -> Markup:
    style = "misled" if towards_verdict > 0 else "helped"
    return tag("span", tag("bdi", name), f" {towards_verdict:+.2f}", class_=style)
