"""Pandoc turns Markdown into a Word document with real styles, lists, tables and footnotes."""

import tempfile
from pathlib import Path
from typing import Any, Literal

from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import OxmlElement, parse_xml
from docx.shared import Mm, Pt, RGBColor
from rendering import run
from word_text import load, save, select

# Prices, addresses and angle brackets are text here, not mathematics, citations and markup.
_MARKDOWN = "markdown-tex_math_dollars-citations-raw_tex-raw_html+lists_without_preceding_blankline"
_PAPER = {"a4": (210, 297), "letter": (215.9, 279.4)}
_HEADINGS = {"Title": 26, "Subtitle": 14, "Heading 1": 17, "Heading 2": 13, "Heading 3": 11}
_RULE = 'w:val="single" w:sz="4" w:space="0" w:color="C5CED8"'
_TABLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="Table">
<w:name w:val="Table"/>
<w:tblPr><w:tblBorders><w:bottom {_RULE}/><w:insideH {_RULE}/></w:tblBorders><w:tblCellMar>
<w:top w:w="40" w:type="dxa"/><w:left w:w="108" w:type="dxa"/><w:bottom w:w="40" w:type="dxa"/>
<w:right w:w="108" w:type="dxa"/></w:tblCellMar></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/></w:rPr>
<w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="E3EBF3"/></w:tcPr></w:tblStylePr></w:style>"""


def create(
    markdown: Path, out: Path, *, template: Path | None = None, paper: Literal["a4", "letter"] = "a4"
) -> None:
    """Make a document from Markdown. A template gives its styles, margins, headers and footers."""
    if template:
        load(template)
    with tempfile.TemporaryDirectory() as folder:
        made, source = Path(folder, "made.docx"), markdown.resolve(strict=True)
        options = [f"--reference-doc={template}"] if template else []
        options += [f"--resource-path={source.parent}:.", "--fail-if-warnings"]
        run("pandoc", "--from", _MARKDOWN, *options, "--output", made, source)
        document = load(made)
    if not template:
        _dress(document, paper)
    for table in document.tables:
        _spread(table, document._block_width)
    save(document, out)


def _dress(document: Any, paper: str) -> None:
    for fonts in select(document.styles.element, ".//w:rFonts[@w:asciiTheme]"):
        fonts.attrib.clear()
        fonts.attrib.update({qn(f"w:{script}"): "Arial" for script in ("ascii", "hAnsi", "cs")})
    for size in select(document.styles.element, "w:docDefaults//w:sz"):
        size.set(qn("w:val"), "21")
    for style in document.styles:
        if style.name in _HEADINGS:
            style.font.size, style.font.color.rgb = Pt(_HEADINGS[style.name]), RGBColor(0x14, 0x32, 0x4F)
            style.paragraph_format.space_after = Pt(4)
        if style.name in ("Title", "Subtitle", "Author", "Date"):
            style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.LEFT
        if style.name == "Table":
            document.styles.element.replace(style.element, parse_xml(_TABLE))
    section = document.sections[0]
    section.page_width, section.page_height = map(Mm, _PAPER[paper])
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(25)
    section.header_distance, section.footer_distance, section.gutter = Mm(12), Mm(12), 0
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    footer._p.append(number := OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
    number.append(footer.add_run("1")._r)


def _spread(table: Any, width: int) -> None:
    """Pandoc leaves the widths of most tables open, and readers then squeeze them."""
    for size in select(table._tbl, "w:tblPr/w:tblW"):
        size.attrib.update({qn("w:type"): "pct", qn("w:w"): "5000"})
    shares = [min(40, max(len(cell.text) for cell in column.cells)) + 6 for column in table.columns]
    for column, share in zip(table.columns, shares, strict=True):
        column.width = width * share // sum(shares)
