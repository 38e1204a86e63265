"""Reading XML that may come from anywhere."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from streamnb.errors import InputError
from streamnb.wording import brief


def tree(text: str) -> Element:
    """With tags in capitals and without prefixes. No entity is expanded, or fetched."""

    def refuse(name: str, *_: object) -> None:
        raise InputError(f"it declares the XML entity {brief(name)}, and entities are not expanded")

    def plain(name: str) -> str:
        return name.rpartition(":")[2].upper()

    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        plain(tag), {plain(name): value for name, value in attributes.items()}
    )
    parser.EndElementHandler = lambda tag: builder.end(plain(tag))
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"not well-formed XML: {error}") from None
    return builder.close()


def texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def words(element: Element, tag: str) -> list[str]:
    return " ".join(texts(element, tag)).split()
