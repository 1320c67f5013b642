"""The default look. It is set in the master and the theme, so slides that a person adds later match."""

import re
from typing import Any

import pptx
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Inches, Pt

_COLOURS = {
    "dk1": "1F2933",
    "lt1": "FFFFFF",
    "dk2": "14324F",
    "lt2": "EEF2F6",
    "accent1": "1F6FB2",
    "accent2": "F0932B",
    "accent3": "2A9D8F",
    "accent4": "8A6BBE",
    "accent5": "D1495B",
    "accent6": "7B8794",
}
_LEFT, _WIDTH = 0.7, 11.93
_TITLE, _BODY = (_LEFT, 0.4, _WIDTH, 1.1), (_LEFT, 1.65, _WIDTH, 5.15)
_COVER = [(0.9, 1.7, 11.5, 2.2), (0.9, 4.05, 11.5, 1.4)]
_FOOT = {"DATE": (_LEFT, 6.95, 3, 0.35), "FOOTER": (4.2, 6.95, 4.93, 0.35)}
_FOOT["SLIDE_NUMBER"] = (11.13, 6.95, 1.5, 0.35)
# Boxes in inches for each layout's title and contents. The other stock layouts are removed.
_LAYOUTS = {
    "Title Slide": _COVER,
    "Title and Content": [_TITLE, _BODY],
    "Section Header": _COVER,
    "Two Content": [_TITLE, (_LEFT, 1.65, 7.3, 5.15), (8.3, 1.65, 4.33, 5.15)],
    "Title Only": [_TITLE],
    "Blank": [],
}


def new_deck() -> Any:
    deck: Any = pptx.Presentation()
    deck.slide_width, deck.slide_height = 12_192_000, 6_858_000
    deck.element.sldSz.attrib.pop("type", None)
    about = deck.core_properties
    about.author = about.last_modified_by = about.comments = about.title = ""
    master = deck.slide_master
    _recolour(master.part.part_related_by(RELATIONSHIP_TYPE.THEME))
    _arrange(master, [_TITLE, _BODY])
    (title,) = master.element.xpath(".//p:titleStyle/a:lvl1pPr")
    title.set("algn", "l")
    title.xpath("*[@sz]")[0].attrib.update({"sz": "2800", "b": "1"})
    title.find(".//{*}schemeClr").set("val", "tx2")
    for level, style in enumerate(master.element.xpath(".//p:bodyStyle/*/a:defRPr")):
        style.set("sz", "1800" if level else "2200")
    for spacing in master.element.xpath(".//p:bodyStyle/a:lvl1pPr/a:spcBef/a:spcPct"):
        spacing.set("val", "50000")
    rule = master.element.xpath(".//p:spTree")[0]
    rule.append(parse_xml(_BAND))
    for layout in list(deck.slide_layouts):
        if layout.name not in _LAYOUTS:
            deck.slide_layouts.remove(layout)
            continue
        _arrange(layout, _LAYOUTS[layout.name])
        for style in layout.element.xpath(".//a:lstStyle/*"):
            style.getparent().remove(style)
        if _LAYOUTS[layout.name] is _COVER:
            _cover(layout)
    return deck


_BAND = (
    f'<p:sp {nsdecls("p", "a")}><p:nvSpPr><p:cNvPr id="90" name="Band"/><p:cNvSpPr/><p:nvPr userDrawn="1"/>'
    '</p:nvSpPr><p:spPr><a:xfrm><a:off x="0" y="0"/><a:ext cx="164592" cy="6858000"/></a:xfrm>'
    '<a:prstGeom prst="rect"><a:avLst/></a:prstGeom><a:solidFill><a:schemeClr val="accent1"/></a:solidFill>'
    "<a:ln><a:noFill/></a:ln></p:spPr></p:sp>"
)


def _recolour(theme: Any) -> None:
    xml = theme.blob.decode()
    for name, colour in _COLOURS.items():
        xml = re.sub(
            f"(?s)<a:{name}>.*?</a:{name}>", f'<a:{name}><a:srgbClr val="{colour}"/></a:{name}>', xml
        )
    # Liberation Sans has Arial's widths, so thumbnails break lines where PowerPoint will.
    theme._blob = xml.replace('latin typeface="Calibri"', 'latin typeface="Arial"').encode()


def _arrange(layout: Any, boxes: list[Any]) -> None:
    for index, shape in enumerate(layout.placeholders):
        box = _FOOT.get(shape.placeholder_format.type.name) or boxes[index]
        shape.left, shape.top, shape.width, shape.height = map(Inches, box)


def _cover(layout: Any) -> None:
    layout.background.fill.solid()
    layout.background.fill.fore_color.theme_color = MSO_THEME_COLOR.TEXT_2
    for shape, size, anchor in zip(layout.placeholders, (Pt(42), Pt(20)), "bt", strict=False):
        shape.element.xpath(".//a:bodyPr")[0].set("anchor", anchor)
        shape.element.xpath(".//a:lstStyle")[0].append(
            parse_xml(
                f'<a:lvl1pPr {nsdecls("a")} marL="0" indent="0" algn="l"><a:buNone/>'
                f'<a:defRPr sz="{size.centipoints}"><a:solidFill><a:schemeClr val="bg1"/></a:solidFill>'
                "</a:defRPr></a:lvl1pPr>"
            )
        )
