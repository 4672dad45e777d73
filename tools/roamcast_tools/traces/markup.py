"""XML as a stream of elements, so that a file which was cut short gives all that is whole."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers.expat import errors

from .source import Source

_CHUNK = 1 << 16
_DEEPEST = 100
_CUT_SHORT = (
    errors.XML_ERROR_NO_ELEMENTS,
    errors.XML_ERROR_UNCLOSED_TOKEN,
    errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


def has_root(source: Source, tag: str) -> bool:
    return bool(re.search(rf"<(?:\w{{1,20}}:)?{tag}[\s>/]", source.text))


def elements(
    source: Source, format: str, *tags: str
) -> Iterator[tuple[int, Element, Sequence[Element]]]:
    """Each whole element of these names, with its last line and its ancestors.

    Names lose their namespaces, and all else is forgotten as the file is read.
    """
    if "<!ENTITY" in source.text:
        raise source.refuse(None, f"it defines XML entities, which {format} has no use for")
    ancestors: list[Element] = []
    wanted = 0  # among the ancestors
    for line, event, element in _events(source, format):
        if event == "start":
            element.tag = element.tag.rpartition("}")[2]
            ancestors.append(element)
            wanted += element.tag in tags
            if len(ancestors) > _DEEPEST:
                raise source.refuse(line, f"elements nest more than {_DEEPEST} deep")
            continue
        ancestors.pop()
        if element.tag in tags:
            wanted -= 1
            yield line, element, ancestors
        if ancestors and not wanted:
            del ancestors[-1][:]


def _events(source: Source, format: str) -> Iterator[tuple[int, str, Element]]:
    # After a power cut, the rest of a card's block reads as zeros or as erased flash.
    text = source.text.rstrip("\0\xff\n")
    blank = text[: len(text) - len(text.lstrip())].count("\n")
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    line = blank + 1
    try:
        for piece in re.finditer(rf".{{1,{_CHUNK}}}\n?|\n", text.lstrip()):
            parser.feed(piece[0])
            yield from _read(parser, line)
            line += piece[0].endswith("\n")
        parser.close()
    except ParseError as error:
        cause = errors.messages[error.code]
        if cause not in _CUT_SHORT:
            raise source.refuse(blank + error.position[0], f"not valid {format}: {cause}") from None
        source.warn("the file ends early; its whole points are read")
    yield from _read(parser, line)


def _read(parser: "XMLPullParser[Element]", line: int) -> Iterator[tuple[int, str, Element]]:
    for event in parser.read_events():
        match event:
            case (str(kind), Element() as element):
                yield line, kind, element
