import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streamnb.evaluation.ranking import Ranking


@pytest.mark.parametrize(("n", "error"), [(150_000, 1e-12), (1_000_000, 1e-6)])
def test_the_auc_is_exact_and_then_close_in_bounded_memory(n, error):
    random, ranking = np.random.default_rng(0), Ranking()
    labels = 1.0 * (random.random(n) < 0.2)
    scores = random.normal(8 * labels, 4)
    for start in range(0, n, 10_000):
        ranking.add(scores[start : start + 10_000], labels[start : start + 10_000])
    assert ranking.auc == pytest.approx(roc_auc_score(labels, scores), rel=0, abs=error)
    assert len(ranking.table()[0]) <= 200_000
