"""What a network does when it is told little: an expert's weight, and numbers without bins."""

import pytest

from streamnb import App, BayesNet, BayesNetClassifier, InputError, Settings, catalog
from streamnb.service.config import Request
from tests.network.test_gaps import taught
from tests.network.test_inference import heart
from tests.support import REPO


def test_an_experts_row_outweighs_a_few_records_and_a_uniform_one_does_not():
    net = BayesNet([("a", "b")], {"a": 2, "b": 2}, {"a": [0.9, 0.1]})
    net.add_node("c", states=2, cpt=[0.9, 0.1])
    net.add_node("d", states=2, cpt=[0.9, 0.1], ess=1)
    net.add_node("e", states=2)
    net.learn_one(dict.fromkeys("abcde", 1))
    found = [net.cpt(name, [1] if name == "b" else None)[1] for name in "abcde"]
    assert found == pytest.approx([2 / 11, 0.75, 2 / 11, 0.55, 0.75])
    assert BayesNet.read(REPO / "consumers" / "heart_disease.bif").settings["ess"] == 10


@pytest.mark.parametrize(("named", "change"), [((), {}), (["ess"], {"ess": 10})])
def test_an_app_keeps_its_ess_until_another_is_named(named, change):
    def request(net, named=()):
        return Request(App("a"), BayesNetClassifier(net, "disease"), None, Settings(), named)

    stored = request(heart(ess=1)).change(None)
    assert request(heart(ess=None), named).change(stored).model == change


def test_measurements_that_became_states_bring_a_warning_and_then_an_error():
    net = BayesNet([("a", "v")])
    with pytest.warns(UserWarning, match="bins=.*gaussian="):
        net.learn_many([{"a": i % 2, "v": i % 2 * 10 + i / 1000} for i in range(210)])
    with pytest.raises(InputError, match=r"bins=.*gaussian="):
        net.query("a", {"v": 10.5005})
    assert net.query("a", {"v": 10.001})[1] > 0.9


@pytest.mark.parametrize("bins", [{}, {"b": 2}])
@pytest.mark.parametrize("before", [0, 10, 1100])
def test_a_node_that_is_added_learns_its_bins(before, bins):
    net = BayesNet([("a", "b")], bins=bins)
    net.learn_many([{"a": i % 2, "b": 0} for i in range(before)])
    net.add_node("v", ["a"], bins=5)
    net.add_node("below", ["v"])
    xs = [{"a": i % 2, "b": 0, "v": i % 100, "below": i % 100 > 50} for i in range(1200)]
    lessons = taught(net, xs[:100] + [{"a": 0, "below": True}] * 5)
    for lesson in lessons[100:]:
        net.retract(lesson)
    saved = catalog.from_bytes(net.to_bytes(), "saved")
    net.learn_many(xs[100:]), saved.learn_many(xs[100:])
    assert list(net.query("v").values()) == pytest.approx([0.2] * 5, abs=0.025)
    assert net.query("below", {"v": 99})[True] > 0.99
    assert net.counts.tables.of("a").sum() == pytest.approx(before + 1200)
    assert saved.to_bytes() == net.to_bytes()
