import itertools

import numpy as np
import pyagrum
import pytest

from streamnb import BayesNet, InputError, noisy_or

EDGES = [("flu", "fever"), ("cold", "fever")]


def fever(states, table):
    return BayesNet(
        EDGES, dict(zip(["flu", "cold", "fever"], states, strict=True)), {"fever": table}
    )


@pytest.mark.parametrize("pair", [(True, False), ("Yes", "No"), (1, 0), ("present", "absent")])
def test_present_is_found_wherever_it_stands_and_causes_go_by_name(pair):
    on, off = pair
    for states in itertools.product([pair, pair[::-1]], repeat=3):
        net = fever(states, noisy_or({"cold": 0.3, "flu": 0.8}, leak=0.1))
        found = [net.cpt("fever", given)[on] for given in itertools.product([off, on], repeat=2)]
        assert found == pytest.approx([0.1, 1 - 0.9 * 0.7, 1 - 0.9 * 0.2, 1 - 0.9 * 0.7 * 0.2])


def test_it_is_pyagrums():
    theirs = pyagrum.fastBN("flu[2];cold[2]")
    theirs.addNoisyORNet(pyagrum.RangeVariable("fever", "", 0, 1), 0.1)
    for cause, p in [("flu", 0.8), ("cold", 0.3)]:
        theirs.addWeightedArc(theirs.idFromName(cause), theirs.idFromName("fever"), p)
    net = fever([2, 2, 2], noisy_or({"flu": 0.8, "cold": 0.3}, leak=0.1))
    for flu, cold in np.ndindex(2, 2):
        row = pyagrum.getPosterior(theirs, target="fever", evs={"flu": flu, "cold": cold}).tolist()
        assert list(net.cpt("fever", (flu, cold)).values()) == pytest.approx(row)


def test_degrees_and_other_names_in_an_added_node():
    net = BayesNet([], {"valve": ["ok", "stuck"]}, bins={"load": [5, 9]})
    causes = {"valve": 0.5, "load": {"from_5": 0.2, "from_9": 0.6}}
    table = noisy_or(causes, present={"valve": "stuck", "pump": "down"})
    net.add_node("pump", ["load", "valve"], ["up", "down"], table)
    assert net.query("pump", {"valve": "stuck", "load": 10})["down"] == pytest.approx(0.8)
    assert net.query("pump", {"valve": "ok", "load": 1})["down"] == 0


@pytest.mark.parametrize(
    ("states", "settings", "cause"),
    [
        ([["a", "b"], 2, 2], {}, "which state of 'flu'"),
        ([3, 2, 2], {}, "which state of 'flu'"),
        ([2, 2, 3], {}, "'fever' must have two states"),
        ([2, 2, 2], {"causes": {"flu": 0.5}}, "must be its parents"),
        ([2, 2, 2], {"causes": {"flu": 1.5}}, "for 'flu' must be a number from 0 to 1"),
        ([2, 2, 2], {"causes": [0.5, 0.5]}, "dicts by variable"),
        ([2, 2, 2], {"leak": -1}, "leak must be"),
        ([2, 2, 2], {"present": {"flu": 2}}, "'flu' has no state 2"),
        ([2, 2, 2], {"present": {"flue": 1}}, "present names 'flue'"),
    ],
)
def test_what_is_unclear_is_refused(states, settings, cause):
    with pytest.raises(InputError, match=cause):
        fever(states, noisy_or(**{"causes": {"flu": 0.5, "cold": 0.5}} | settings))
