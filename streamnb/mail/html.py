"""The text that a reader would see in HTML, and where its links lead."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from streamnb.mail.budget import Budget, OverBudget
from streamnb.mail.cascade import BLOCKS, HINTS, Cascade, Look
from streamnb.mail.markup import trees

_UNSEEN = {
    "-comment", "datalist", "head", "noembed", "noframes", "script", "style", "template", "title",
}  # fmt: skip


def read_html(markup: str, budget: Budget) -> tuple[str, list[str]]:
    """The visible text, and the addresses of links and images."""
    texts, links = list[str](), list[str]()
    for tree in trees(markup, budget):
        try:
            text, addresses = _read(tree, Cascade(tree, len(markup), budget))
        except OverBudget:  # some of the styles might hide what the others show
            text, addresses = _read(tree, None)
        texts.append(text)
        links += addresses
    return " ".join(texts), links


def _read(tree: LexborHTMLParser, cascade: Cascade | None) -> tuple[str, list[str]]:
    texts, links = list[str](), list[str]()
    matched = cascade.from_sheets if cascade else {}
    todo: list[tuple[LexborNode | None, Look, str]] = [(tree.root, Look(), "")]
    while todo:
        node, look, gap = todo.pop()
        texts.append(gap)
        while node is not None:
            after = node.next
            if node.is_text_node:
                if look.shows:
                    texts.append(node.text_content or "")
            elif (tag := node.tag or "-comment") not in _UNSEEN:
                attributes, inner, display = (
                    node.attributes,
                    look,
                    "block" if tag in BLOCKS else "inline",
                )
                has_style = attributes and not HINTS.isdisjoint(attributes)
                if cascade and (has_style or (matched and node.mem_id in matched)):
                    inner, display = cascade.box(node.mem_id, tag, attributes, look)
                if display != "none":
                    if attributes and (address := attributes.get("href") or attributes.get("src")):
                        links.append(address)
                    gap = " " if display == "block" else ""
                    texts.append(gap)
                    todo.append((after, look, gap))
                    after, look = node.first_child, inner
            node = after
    return "".join(texts), links
