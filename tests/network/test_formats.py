import itertools
import warnings
from xml.etree import ElementTree

import pyagrum
import pytest

from benchmarks import data
from streamnb import BayesNet, InputError
from tests.network.test_inference import heart
from tests.network.test_learning import entries
from tests.support import REPO, cli, require_data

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


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net"])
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


NAMES = ["blood pressure", "blood_pressure", "<30", "1.5", "0", "好", "é", "table", "node", "a-b",
         '"x" \\', "<&>;", "//", "(1, 2]", "50%", "1e5"]  # fmt: skip


@pytest.mark.parametrize("suffix", ["bif", "xml", "net", "xdsl", "xdsl.gz"])
@pytest.mark.filterwarnings("ignore:.*other tools may refuse")
def test_any_name_survives_a_round_trip(tmp_path, suffix):
    net = BayesNet(itertools.pairwise(NAMES), dict.fromkeys(NAMES, NAMES))
    net.write(path := tmp_path / f"net.{suffix}")
    assert (BayesNet.read(path).states, BayesNet.read(path).edges) == (net.states, net.edges)


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl"])
def test_a_name_reaches_pyagrum_or_there_is_a_warning(tmp_path, suffix):
    path = tmp_path / f"net.{suffix}"
    for name, state in [*((n, "s") for n in NAMES), *(("v", n) for n in NAMES), ("v", "s")]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            BayesNet([(name, "k")], {name: [state, "z"], "k": ["y", "n"]}).write(path)
        if caught:
            assert "other tools may refuse" in str(caught[0].message)
            assert (name, state) != ("v", "s")
        else:
            theirs = pyagrum.loadBN(str(path))
            assert theirs.variable(name).labels() == (state, "z")


def test_a_suffix_gets_its_own_format_or_a_refusal(tmp_path):
    for name, start in [("a", "network"), ("a.NET", "net\n"), ("a.xdsl", "<?xml")]:
        heart().write(tmp_path / name)
        assert (tmp_path / name).read_text().startswith(start)
    with pytest.raises(InputError, match=r"a.dne: that suffix names no format"):
        heart().write(tmp_path / "a.dne")
    assert "no format" in cli("learn", "-", "-o", tmp_path / "a.uai", input="", ok=False).stderr


def rows_of(theirs):
    """Each row of a pyAgrum network: its variable, its parents' states and its numbers."""
    for name in theirs.names():
        parents = theirs.cpt(name).names[1:]
        for states in itertools.product(*(theirs.variable(p).labels() for p in parents)):
            given = dict(zip(parents, states, strict=True))
            yield name, given, theirs.cpt(name)[given].tolist()


@pytest.mark.parametrize("suffix", ["net", "xdsl"])
def test_files_go_from_pyagrum_and_back(tmp_path, suffix):
    theirs, path = (
        pyagrum.fastBN("a{x|y}->d{p|q}<-b{r|s|t};c{u|v}->d;a->b"),
        tmp_path / f"n.{suffix}",
    )
    pyagrum.saveBN(theirs, str(path))
    net = BayesNet.read(path)
    for name, given, row in rows_of(theirs):
        assert list(net.cpt(name, given).values()) == pytest.approx(row, abs=1e-5)
    net.write(path)
    if suffix == "xdsl":  # pyAgrum takes the parents in the reverse of GeNIe's order
        listed = net.parents["d"]
        path.write_text(path.read_text().replace(" ".join(listed), " ".join(listed[::-1])))
    back = pyagrum.loadBN(str(path))
    assert set(back.names()) == set(theirs.names())
    for name, given, row in rows_of(theirs):
        assert back.cpt(name)[given].tolist() == pytest.approx(row, abs=1e-5)


HUGIN = """% a comment with "quotes" and { braces
net { node_size = (80 40); HR_Desc = "50% \\"sure\\"; }"; }
discrete node a { label = "The first"; position = (10 -20); states = ("<5%" "more"); }
node b { states = ("" "" ""); subtype = interval; state_values = (0 1 2.5 infinity); }
node c { states = ("" ""); subtype = boolean; }
potential (a |) { data = ( 0.25 0.75 ); experience = (10); }
potential (b) { model_nodes = (); model_data = (if (a == 1, 2, 3)); data = (.5 .25 2.5E-1); }
potential (c | a b) {
  data = ((( 0.1 0.9 )  % a=<5% b=0 - 1
           ( 0.2 0.8 ) ( 0.3 0.7 )) (( 0.4 0.6 ) ( 0.5 0.5 ) ( 0.6 0.4 )));
}
"""

XDSL = """<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="n"><nodes>
<cpt id="a"><state id="no" /><state id="yes" /><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="b"><state id="x" /><state id="y" /><state id="z" />
  <probabilities>0.5 0.25 0.25</probabilities><property id="source">a book</property></cpt>
<cpt id="c"><state id="on" /><state id="off" /><parents>a b</parents>
  <probabilities>.1 .9 .2 .8 .3 .7 .4 .6 .5 .5 .6 .4</probabilities></cpt>
<deterministic id="d"><state id="p" /><state id="q" /><parents>a b</parents>
  <resultingstates>p q p p p p</resultingstates></deterministic>
<noisymax id="e"><state id="bad" /><state id="mild" /><state id="none" /><parents>a b</parents>
  <strengths>1 0 2 0 1</strengths>
  <parameters>.5 .3 .2 0 0 1 .6 .2 .2 .1 .4 .5 0 0 1 0 .1 .9</parameters></noisymax>
</nodes><extensions><genie version="1.0" app="GeNIe 4.0" name="n">
<submodel id="s"><name>Part</name><node id="a"><name>The first</name></node></submodel>
</genie></extensions></smile>
"""


@pytest.mark.parametrize("text", [HUGIN, f"class n {{ inputs = (); {HUGIN} }} % class n"])
def test_hugin(tmp_path, text):
    net = read(tmp_path, text)
    assert net.states["b"] == ["0 - 1", "1 - 2.5", "2.5 - infinity"]
    assert net.cpt("c", ("<5%", "1 - 2.5")) == pytest.approx({"false": 0.2, "true": 0.8})


def test_genie(tmp_path):
    net = read(tmp_path, XDSL)
    assert net.cpt("c", ("no", "y"))["on"] == pytest.approx(0.2)
    assert net.cpt("d", ("no", "y")) == {"p": 0, "q": 1}
    for given, row in {
        ("no", "y"): [0, 0.1, 0.9],  # the leak alone
        ("no", "x"): [0.1, 0.45, 0.45],
        ("yes", "z"): [1 - 0.5 * 0.4, 0.2 - 0.036, 0.2 * 0.2 * 0.9],
    }.items():
        assert list(net.cpt("e", given).values()) == pytest.approx(row)


def with_causes(n):
    two = '<state id="y"/><state id="n"/>'
    causes = [f'<cpt id="c{i}">{two}<probabilities>1 0</probabilities></cpt>' for i in range(n)]
    parents = " ".join(f"c{i}" for i in range(n))
    return (
        f'<smile><nodes>{"".join(causes)}<noisymax id="e">{two}<parents>{parents}</parents>'
        f"<parameters>{'1 0 0 1 ' * n}0 1</parameters></noisymax></nodes></smile>"
    )


BROKEN = {
    "'u' is a 'utility' node": HUGIN + "utility u { }",
    "'u' is a 'decision' node": HUGIN + "discrete decision u { }",
    "'u' is a 'continuous' node": HUGIN + "continuous node u { }",
    "'u' is a 'instance' node": f"class n {{ {HUGIN} instance u : other (); }}",
    "more than one class": f"class n {{ {HUGIN} }} class m {{ }}",
    "'b' has expressions and no table": HUGIN.replace("data = (.5 .25 2.5E-1);", ""),
    "'c' has 10 entries, and needs 12": HUGIN.replace("( 0.5 0.5 )", ""),
    "'z', which is not declared": HUGIN.replace("| a b", "| a z"),
    "two variables named 'a'": HUGIN + "node a { }",
    "line 10: expected a value of 'data'": HUGIN[:-9],
    "line 3: expected a value of 'label'": HUGIN.replace('first";', 'first"'),
    "'d' is a 'decision' node": XDSL.replace("deterministic", "decision"),
    "'d' is a 'equation' node": XDSL.replace("deterministic", "equation"),
    "dynamic network": XDSL.replace("</nodes>", '</nodes><dynamic><cpt id="a"/></dynamic>'),
    "'d' has no state 'r'": XDSL.replace("p q p", "p r p"),
    "strengths of 'e'": XDSL.replace("2 0 1<", "2 0 0<"),
    "parameters of 'e'": XDSL.replace(".6 .2 .2", ".6 .6 -.2"),
    "'a' must hold numbers": XDSL.replace("0.25 0.75", "0,25 0,75"),
    "entities are not expanded": XDSL.replace("<smile", '<!DOCTYPE s [<!ENTITY a "a">]><smile'),
    "'e' has 40 parents": with_causes(40),
    "'e' has more than 2,000,000 entries": with_causes(23),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_what_cannot_be_held_is_refused_by_name(tmp_path, cause):
    with pytest.raises(InputError, match=f"net: .*{cause}"):
        read(tmp_path, BROKEN[cause])


@pytest.mark.parametrize("suffix", ["net", "xdsl"])
def test_the_commands_take_these_files(tmp_path, suffix):
    records, path = REPO / "consumers" / "heart_disease.jsonl", tmp_path / f"net.{suffix}"
    heart().write(path)
    assert "0.803" in cli("query", path, "disease", "pressure=high").stdout
    assert "chest_pain" in cli("inspect", path).stdout
    assert cli("run", records, "--model", path, "--target", "disease").stdout


def test_pictures_show_the_marginals_and_keep_text_as_text(tmp_path):
    net = heart()
    net.add_node("<b>$x^$ 好", "diet", ["</text>", "b"])
    net.draw(tmp_path / "net.svg", {"pressure": "high"})
    texts = {each.text for each in ElementTree.parse(tmp_path / "net.svg").iter()}
    assert {"80.3%", "<b>$x^$ 好", "</text>"} <= texts
    heart().draw(tmp_path / "net.png")
    assert (tmp_path / "net.png").read_bytes().startswith(b"\x89PNG")
