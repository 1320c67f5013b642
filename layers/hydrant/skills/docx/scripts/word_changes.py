"""Lists tracked changes, and accepts or rejects them."""

from pathlib import Path
from typing import Any

from commandline import Problem
from docx.oxml.ns import qn
from word_text import load, name_of, save, select, stories

_ADDED, _REMOVED = ("ins", "moveTo", "cellIns"), ("del", "moveFrom", "cellDel")
_FORMATS = tuple(f"{what}Change" for what in ("rPr", "pPr", "sectPr", "tblPr", "tblPrEx", "trPr", "tcPr"))
_CHANGES = " | ".join(f".//w:{name}" for name in (*_ADDED, *_REMOVED, *_FORMATS))
_WHOLE = {"rPr": "paragraph break", "trPr": "table row", "tcPr": "table cell"}
# These stand among the settings, but the record of earlier settings does not cover them.
_APART = ("rPr", "sectPr", "headerReference", "footerReference", *_ADDED, *_REMOVED)


def changes(source: Path) -> None:
    """List the tracked changes with their ids."""
    found = _found(load(source), "", "")
    for story, change in found:
        kind = "inserted" if name_of(change) in _ADDED else "deleted"
        text = repr("".join(select(change, ".//w:t/text() | .//w:delText/text()")))
        what = f"{kind} {_WHOLE.get(name_of(change.getparent()), text)}"
        what = "changed formatting" if name_of(change) in _FORMATS else what
        print(f"[{change.get(qn('w:id'))}] {story}: {change.get(qn('w:author'))} {what}")
    print(f"{len(found)} tracked changes")


def accept(source: Path, *, ids: str = "", author: str = "", out: Path | None = None) -> None:
    """Accept all tracked changes, or one author's, or those with these ids, such as 4,5."""
    _settle(source, out, ids, author, accepted=True)


def reject(source: Path, *, ids: str = "", author: str = "", out: Path | None = None) -> None:
    """Reject all tracked changes, or one author's, or those with these ids, such as 4,5."""
    _settle(source, out, ids, author, accepted=False)


def _found(document: Any, ids: str, author: str) -> list[tuple[str, Any]]:
    found = [(story, change) for story, root in stories(document) for change in select(root, _CHANGES)]
    wanted = set(ids.replace(",", " ").split())
    if unknown := wanted - {change.get(qn("w:id")) for _, change in found}:
        raise Problem(f"There is no tracked change {min(unknown)}.")
    return [
        (story, change)
        for story, change in found
        if (not wanted or change.get(qn("w:id")) in wanted) and author in ("", change.get(qn("w:author")))
    ]


def _settle(source: Path, out: Path | None, ids: str, author: str, accepted: bool) -> None:
    document = load(source)
    if not (found := [change for _, change in _found(document, ids, author)]):
        raise Problem(f"There are no tracked changes{f' by {author}' if author else ''}.")
    # Inner changes go first, and breaks last, when it is known what is left of their paragraphs.
    found.reverse()
    for change in sorted(found, key=lambda each: name_of(each.getparent()) in _WHOLE):
        if name_of(change) in _FORMATS:
            _settle_format(change, accepted)
        else:
            _settle_content(change, stays=accepted == (name_of(change) in _ADDED))
    for _, root in stories(document):
        stale = ".//w:tbl[not(.//w:tr)]"
        if not select(root, _CHANGES):
            stale += ' | .//w:tblGridChange | .//w:*[starts-with(local-name(), "move")]'
        for each in select(root, stale):
            each.getparent().remove(each)
    save(document, out or source)
    print(f"{'Accepted' if accepted else 'Rejected'} {len(found)} changes")


def _settle_format(change: Any, accepted: bool) -> None:
    settings = change.getparent()
    settings.remove(change)
    if not accepted:
        for each in [each for each in settings if name_of(each) not in _APART]:
            settings.remove(each)
        place = 0 if name_of(settings) in ("pPr", "trPr", "tcPr") else len(settings)
        settings[place:place] = [each for each in select(change, "*/*") if name_of(each) not in _APART]


def _settle_content(change: Any, stays: bool) -> None:
    parent = change.getparent()
    if stays and name_of(change) in _REMOVED:
        for old, new in (("delText", "t"), ("delInstrText", "instrText")):
            for text in select(change, f".//w:{old}"):
                text.tag = qn(f"w:{new}")
    # A comment or a bookmark must keep both its ends.
    ends = 'w:*[contains(local-name(), "Start") or contains(local-name(), "End")] | w:r[w:commentReference]'
    for child in select(change, "*" if stays else ends):
        change.addprevious(child)
    parent.remove(change)
    if stays:
        return
    if name_of(parent) in ("trPr", "tcPr"):
        for whole in select(parent, "parent::*[parent::*]"):
            whole.getparent().remove(whole)
    elif name_of(parent) == "rPr":
        for paragraph in select(parent, "parent::w:pPr/parent::w:p[parent::*]"):
            _join(paragraph)


def _join(paragraph: Any) -> None:
    """Without its break a paragraph runs on into the next."""
    content = select(paragraph, "*[not(self::w:pPr)]")
    following = select(paragraph, "following-sibling::*[self::w:p or self::w:tbl][1][self::w:p]")
    if not following:
        if not content and select(paragraph, "preceding-sibling::*[1][self::w:p]"):
            paragraph.getparent().remove(paragraph)
        return
    settings = following[0].get_or_add_pPr()
    if select(paragraph, ".//w:r") and not select(following[0], ".//w:r"):
        # The words that remain keep their own style.
        for each in [each for each in settings if name_of(each) not in _APART]:
            settings.remove(each)
        settings[0:0] = [each for each in paragraph.pPr if name_of(each) not in _APART]
    following[0][1:1] = content
    paragraph.getparent().remove(paragraph)
