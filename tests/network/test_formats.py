from xml.etree import ElementTree

import pyagrum
import pytest

from benchmarks import data
from streamnb import BayesNet, InputError
from tests.network.test_inference import heart
from tests.network.test_learning import entries
from tests.support import require_data

HEAD = "variable a { type discrete [2] { <5, Asy/Patch }; } variable b { type discrete[2] {y, n}; }"
ROOT = "probability (a) { table 0.25, 0.75; }"
ROWS = "probability (b | a) { (<5) 0.1, 0.9; (Asy/Patch) 0.6, 0.4; }"


def read(tmp_path, content):
    path = tmp_path / "net"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return BayesNet.read(path)


@pytest.mark.parametrize(
    "content",
    [
        HEAD + ROOT + ROWS,
        ROWS + ROOT + HEAD,
        HEAD + ROOT + "probability (b | a) { (<5) 1e-1 .9; default 0.6 0.4; }",
        HEAD + ROOT + 'probability ("b" "a") { table 0.1 0.6 0.9 0.4; }',
        f'// £\nnetwork "a b" {{ property url = http://a/b;\n}} /* {{ */ {HEAD} //\r{ROOT}{ROWS}',
        HEAD + ROOT + ROWS.replace("{", '{ property "a ; }" ;'),
        (HEAD + ROOT + ROWS).replace(";", ";\r\n").encode("utf-16"),
        (HEAD + ROOT + ROWS).encode("utf-8-sig"),
    ],
)
def test_dialects_of_bif(tmp_path, content):
    net = read(tmp_path, content)
    assert net.cpt("b", "<5") == pytest.approx({"y": 0.1, "n": 0.9})
    assert net.query("b")["y"] == pytest.approx(0.475)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            HEAD + ROOT + "probability (b | a) { (<5) 0.1, 0.9; }",
            r"\(Asy/Patch\) of 'b' is missing",
        ),
        (HEAD + ROOT + ROWS.replace("0.1", "0.9"), r"\(<5\) of 'b'.*sums to 1.8"),
        (HEAD + ROOT + ROWS.replace("0.1", "nan"), r"\(<5\) of 'b'"),
        (HEAD + ROOT + ROWS.replace("<5", "<6"), r"\(<6\) of 'b' does not name"),
        (HEAD + ROOT + ROWS.replace("| a", "| z"), "'z', which is not declared"),
        (HEAD + ROWS, "'a' has no table"),
        (HEAD + "\n\n" + ROWS[:-9], "line 3: expected"),
        ("", "no variable"),
        ('<!DOCTYPE BIF [<!ENTITY a "aaaa">]><BIF>&a;</BIF>', "entities are not expanded"),
        ('<!DOCTYPE BIF [<!ENTITY a SYSTEM "net">]><BIF>&a;</BIF>', "entities are not expanded"),
        ("<BIF><NETWORK>", "not well-formed"),
    ],
)
def test_broken_files_are_refused_by_name(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"net: .*{cause}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "variable", "parents", "first"),
    [
        ("agrum-sprinkler.bif", "w", ("1", "0"), 0.1),
        ("aispace-fire-alarm.xml", "report", "F", 0.01),
        ("javabayes-alarm.bif", "StrokeVolume", ("True", "False"), 0.5),
        ("javabayes-dog-problem.bif", "dog_out", ("true", "false"), 0.97),
        ("xmlbif03-dog-problem.bifxml", "light-on", "false", 0.05),
        ("weka-iris.xml", "class", None, 1 / 3),
        ("../networks/child.bif", "HypDistrib", ("Rt_to_Lt", "None"), 0.05),
    ],
)
def test_files_of_other_tools(name, variable, parents, first):
    require_data()
    row = BayesNet.read(data.ROOT / "wild" / name).cpt(variable, parents)
    assert next(iter(row.values())) == pytest.approx(first)


def test_a_file_that_leaves_a_table_out_is_refused():
    require_data()
    with pytest.raises(InputError, match="'N117' has no table"):
        BayesNet.read(data.ROOT / "wild" / "dxp-carpo.bif")


@pytest.mark.parametrize("suffix", ["bif", "bifxml"])
def test_what_is_written_is_read_back_here_and_by_pyagrum(tmp_path, suffix):
    net, path = heart(), tmp_path / f"net.{suffix}"
    net.add_node("age", "disease", bins=[40, 62.5])
    net.learn_one({"age": 70, "disease": "yes", "diet": "healthy"})
    net.write(path)
    assert entries(BayesNet.read(path)) == pytest.approx(entries(net))
    expected = net.query("disease", {"age": 70})
    assert BayesNet.read(path).query("disease", {"age": 70}) == pytest.approx(expected)
    theirs = pyagrum.loadBN(str(path))
    found = pyagrum.getPosterior(theirs, target="disease", evs={"age": "from_62.5"}).tolist()
    assert found == pytest.approx(list(expected.values()), abs=1e-6)
    odd = BayesNet([("a b", "好")], {"a b": ['"x" \\', "<&>;", "//"], "好": ["table", "(1, 2]"]})
    odd.write(path)
    assert BayesNet.read(path).states == odd.states


def test_pictures_show_the_marginals_and_keep_text_as_text(tmp_path):
    net = heart()
    net.add_node("<b>$x^$ 好", "diet", ["</text>", "b"])
    net.draw(tmp_path / "net.svg", {"pressure": "high"})
    texts = {each.text for each in ElementTree.parse(tmp_path / "net.svg").iter()}
    assert {"80.3%", "<b>$x^$ 好", "</text>"} <= texts
    heart().draw(tmp_path / "net.png")
    assert (tmp_path / "net.png").read_bytes().startswith(b"\x89PNG")
