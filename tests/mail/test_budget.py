"""Work is bounded for the whole mail, and what lies past a bound is still read."""

import pytest

from benchmarks.mail import NESTED, numbered
from streamnb.mail.budget import MAX_TEXT, Budget
from streamnb.mail.markup import trees
from streamnb.mail.mime import Part, shown_parts
from tests.mail.support import body, fields, html, multipart, page

HIDDEN = "<p hidden>lunch</p>"


def elements(markup):
    return [node for tree in trees(markup, Budget()) for node in tree.css("*")]


@pytest.mark.parametrize(
    "markup",
    [
        numbered('<p><font color="#{}">x', 2000),
        "<p>" + numbered("<b {}>", 1000) + "<p>x" * 1000,
        "<p>" + numbered('<b {}="></b>">', 1000) + "<p>x" * 1000,
        f"<p><a href={'a' * 100_000}>" + "<p>x" * 1000,
        "<p " + numbered("a{} ", 100_000) + ">",
        "<p x='>' " + numbered("a{} ", 100_000) + ">",
        "<!-- <p x=' --><p " + numbered("a{} ", 100_000) + "'>",
        numbered("<body a{0} b{0}>", 5000),
        numbered("<p a{0} b{0}>", 5000),
    ],
    ids=range(9),
)
def test_the_tree_is_no_larger_than_its_markup(markup):
    found = [node.attributes for node in elements(markup)]
    assert len(found) <= markup.count("<") + 3
    assert max(map(len, found)) <= 21
    assert len({name for attributes in found for name in attributes}) <= 1000
    assert sum(len(value or "") for each in found for value in each.values()) <= len(markup)
    assert html(markup + "</p></font> <span style=color:red>seen").endswith("seen")


def test_tamed_markup_looks_the_same():
    markup = "<style>body b { display: none }</style><body bgcolor=black text=white>"
    markup += numbered("<font face={}><br><font color=black>lunch</font><b>lunch</b></font>", 999)
    assert "x-font" in {node.tag for node in elements(markup)}
    assert html(markup + "se<i>en</i>") == "seen"


def test_parts_share_one_budget_of_tags():
    assert body(multipart(*[page("<br>" * 2000 + HIDDEN)] * 3)) == ""
    assert body(multipart(*[page("<br>" * 2000 + HIDDEN)] * 4)) == "lunch"


@pytest.mark.parametrize(
    "padding",
    [
        "<style>" + "br { color: red }" * 200 + "</style>" + "<br>" * 9000,
        "<style>" + "a { color: red }" * 10_000 + "</style>",
        numbered("<br style='color:#{:06}'>", 9000),
    ],
    ids=["matches", "rules", "attributes"],
)
def test_styles_that_cost_too_much_hide_nothing(padding):
    assert html(HIDDEN + padding + "seen") == "lunch seen"


def test_descendant_selectors_are_affordable_on_deep_markup():
    sheet = "<style>a div div div p { display: none }</style>"
    assert html(f"{sheet}<a>{'<div>' * 3000}<p>lunch</p>seen") == "seen"


@pytest.mark.parametrize(
    "mail",
    [
        numbered(NESTED, 2000) + "\nseen",
        multipart(*[""] * 5000, "\nseen"),
        "Content-Type: message/rfc822\n\n" * 2000 + "seen",
        page("<div>" * 100_000 + "seen"),
        page("&nbsp; " * 200_000 + "seen"),
    ],
    ids=["deep", "wide", "enclosed", "tags", "spaces"],
)
def test_padding_hides_nothing(mail):
    assert "seen" in body(mail)
    assert len(list(shown_parts([Part(mail.encode(), Budget())]))) <= Budget().parts


def test_a_large_body_is_not_copied_at_every_level():
    [leaf] = shown_parts([Part(f"{numbered(NESTED, 20)}\n{'a' * 9_000_000}".encode(), Budget())])
    assert leaf.parameters["boundary"] == "4-"


def test_fields_are_cut():
    found = fields("Subject: " + "=?a?q?b?= c" * 1000 + "\n\n" + "a " * 10**6)
    assert len(found["subject"]) <= 300
    assert MAX_TEXT - 2 <= len(found["body"]) <= MAX_TEXT
