import random

import pytest
from selectolax.lexbor import LexborHTMLParser

from streamnb.mail import sheets
from streamnb.mail.budget import Budget
from tests.mail.support import html


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : none !important"><b>lunch</b></div>',
        "<!-- lunch --><style>p { lunch: 1 }</style><script>lunch</script><p hidden>lunch</p>",
        '<style>.a, #b { display: none }</style><p class="a">lunch</p><p id="b">lunch</p>',
        '<style>@import "a"; i { color: black } i { color: white }</style><i>lunch</i>',
        '<span style="font-size:0">lunch</span><i style="font-size: 1px">lunch</i>',
        '<span style="visibility:hidden">lunch</span><span style="opacity: 0.0">lunch</span>',
        '<font color=ffffff>lunch</font><span style="color: rgb(255, 255, 255)">lunch</span>',
        '<span style="background:red"><span style="color:red">lunch</span></span>',
        '<div style="height:0;overflow:hidden">lunch</div>',
        '<p style="position:fixed;left:-999px">lunch</p>',
        '<i style="color:#fefefe">lunch</i><i style="color:hsl(0 0% 100%)">lunch</i>',
        '<i style="color:rgba(0,0,0,0.01)">lunch</i><i style="color:transparent">lunch</i>',
        '<i style="color:white"><b style="color:inherit">lunch</b></i>',
        '<i style="color:red;background:currentColor">lunch</i>',
        '<p style="d\\69splay:/**/none;display:nonsense">lunch</p>',
        '<p style="margin:0;display:none!important;display:block">lunch</p>',
        '<style>p { display: none !important }</style><p style="display:block">lunch</p>',
        "<style>@media screen { div > i + i ~ u s { opacity: 0 } }</style>"
        "<span><div style=display:inline><i></i><i></i><q></q><u><q><s>lunch</s></q></u></div>",
        '<i style="font-size:10%"><b style="font-size:50%">lunch</b></i>',
        '<i style="font: bold 0/0 a">lunch</i>',
    ],
)
def test_hidden_words_earn_no_credit(hidden):
    assert html(f"<body>Fr{hidden}e<b>e</b> pr&#105;ze") == "Free prize"


@pytest.mark.parametrize(
    "markup",
    [
        '<p style="font-size:0"><b style="font-size:14px">seen',
        '<p style="font-size:0"><b style="font: 700 14px Arial">seen',
        '<p style="font-size:0"><font size=2>seen',
        '<p style="font-size:1px"><b style="font-size:1400%">seen',
        '<p style="font-size:0"><b style="font-size:calc(1px * 14)">seen',
        '<p style="font-size:-1px">seen',
        "<font size=0>seen",
        '<p style="font-size:1e999px"><b style="font-size:14px">seen',
        "<style>@media (width: 9px) { p { font-size: 1px; color: white } }</style><p>seen",
        "<font color=fff>seen",
        '<!doctype html><p style="color:ffffff">seen',
        '<p style="visibility:hidden"><b style="visibility:visible">seen',
        '<table bgcolor="navy"><tr><td><font color="white">seen',
        '<body bgcolor="black"><a href="x">seen',
        "<div color=white text=white bgcolor=black size=0>seen",
        '<p style="color:inherit;background-color:inherit">seen',
        '<p style="color:#000;background:rgba(0,0,0,0.1)">seen',
        '<p style="color:white;background:rgb(0 0 0 / 50%)">seen',
        '<p style="color:white;background:white url(a.png)">seen',
        '<p style="color:white;background:linear-gradient(red, blue)">seen',
        '<p style="color:var(--a);background:var(--a)">seen',
        '<p style="color:white"><b style="color:initial">seen',
        '<p style="background:black;background:none">seen',
        "<p style=\"content:'a;display:none'\">seen",
        '<span style="height:0;overflow:hidden;text-indent:-999px">seen',
        '<p hidden style="display:block">seen',
        '<style>p { display: block !important }</style><p style="display:none">seen',
        "<style>p.a { color: #333 } p { color: #fff }</style><p class=a>seen",
        "<style>#a { color: #333 } .b.c[d='#'] { color: #fff }</style><p id=a class='b c' d=#>seen",
        "<style>font { color: #333 }</style><font color=white>seen",
        "<style>p:hover, p::before, p:nonsense { display: none }</style><p>seen",
        "<style>@media print { p { display: none } }</style><p>seen",
        "<style media=print>p { display: none }</style><p>seen",
        "<style>@media (max-width: 9px) { p { display: none } }</style><p>seen",
        "<style>p { display: none } @media (width: 9px) { p { display: block } }</style><p>seen",
        "<noscript>seen</noscript>",
    ],
)
def test_what_a_reader_sees_is_kept(markup):
    assert html(markup) == "seen"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("che<xq>ap</xq>", "cheap"),
        ("<p>Hi</p><noscript>there</noscript>", "Hi there"),
        ("one<br>two<table><td>3<td>4", "one two 3 4"),
        ('a<div style="display:inline">b</div><b style="display:block">c</b>d', "ab c d"),
        ("<p><font color=white>lunch<p>lunch</font>seen", "seen"),
    ],
)
def test_only_blocks_part_words(markup, text):
    assert html(markup) == text


@pytest.mark.parametrize("seed", range(5))
def test_combinators_match_as_in_lexbor(seed):
    rng, matches = random.Random(seed), 0
    pieces = ["<div>", "<div class=a>", "</div>", "<q>", "</q>", "<br>", "x", "<!---->"]
    for _ in range(100):
        compounds = rng.choices(["div", ".a", "q", "*", "br", "div:not(.a)"], k=rng.randint(1, 4))
        selector = "".join(f"{each}{rng.choice(' >+~')}" for each in compounds)[:-1]
        markup = "".join(rng.choices(pieces, k=30))
        tree = LexborHTMLParser(f"<style>{selector} {{ color: red }}</style>{markup}")
        expected = {node.mem_id for node in tree.css(selector)}
        assert set(sheets.matched(tree, len(markup), Budget())) == expected, selector
        matches += bool(expected)
    assert matches > 20


@pytest.mark.parametrize(
    "markup",
    [
        '<table><td style="max-width:0;overflow:hidden">Hello',
        '<div style="position:absolute;left:50%;margin-left:-500px;width:1000px">Hello',
    ],
)
def test_layout_tricks_hide_nothing(markup):
    assert html(markup) == "Hello"
