"""What a report keeps of a run."""

import numpy as np
import pytest

from streamnb import MixedNB
from streamnb.engine import offline
from streamnb.engine.batch import Batch
from streamnb.engine.records import Message, at_line
from streamnb.engine.scoring import Extras
from streamnb.evaluation.notes import Notes
from streamnb.evaluation.scorecard import Scorecard

RNG = np.random.default_rng(0)
YS = [*RNG.choice(["a", "b"], 1499).tolist(), "new"]
XS = [{"c": f"v{RNG.integers(4) + (y == 'a')}", "d": f"v{RNG.integers(3)}"} for y in YS]
ROWS = Batch.of([Message(str(i), XS[i], y, at_line("t", i)) for i, y in enumerate(YS)])


def noted(size):
    model, notes = MixedNB(), Notes()
    card, batches = Scorecard(model), [ROWS[i : i + size] for i in range(0, len(ROWS), size)]
    for scored in offline.run(model, Extras(), batches):
        notes.add(scored, card.add(scored))
    notes.explain(MixedNB(), batches, offline.run)
    return notes, model


@pytest.mark.parametrize("size", [37, 1500])
def test_the_worst_mistakes_are_explained_as_the_model_stood(size):
    model, mistakes = MixedNB(), []
    for i, (x, y) in enumerate(zip(XS, YS, strict=True)):
        if y in (proba := model.predict_proba_one(x)) and model.predict_one(x) != y:
            mistakes.append((proba[y], i, model.debug_one(x)))
        model.learn_one(x, y)
    found = [(each.message.record.offset, each.explanation) for each in noted(size)[0].mistakes]
    assert found == [(i, why) for _, i, why in sorted(mistakes)[:12]]


def test_the_sample_of_evidence_does_not_depend_on_the_batches():
    few, many = (notes.evidence(model) for notes, model in map(noted, [1500, 37]))
    assert few == many
    assert sum(n for parts in few.values() for name, _, n in parts if name[0] == "c") == 500
