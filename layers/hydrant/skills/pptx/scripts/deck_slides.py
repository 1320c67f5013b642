"""Makes slides on a deck's own layouts."""

from copy import deepcopy
from typing import Any

import specs
from commandline import Problem
from deck_figures import Box, add_cards, add_chart, add_table, table_pages
from deck_text import fit, write

_SHOWN = {"chart": dict, "table": list, "cards": list, "image": str}
_TEXTS = ("BODY", "OBJECT", "SUBTITLE")
_FIGURES = ("CHART", "TABLE", "PICTURE")
_TITLES = ("TITLE", "CENTER_TITLE")


def layouts_of(deck: Any) -> list[Any]:
    return [layout for master in deck.slide_masters for layout in master.slide_layouts]


def add_slide(deck: Any, entry: Any) -> None:
    """A long table goes on over further slides."""
    wanted = specs.shaped(entry, {"title": str}, subtitle=str, bullets=list, notes=str, layout=str, **_SHOWN)
    figures = wanted.keys() & _SHOWN
    texts = [wanted[key] for key in ("subtitle", "bullets") if key in wanted]
    if len(figures) > 1:
        raise Problem(f"A slide takes only one of: {', '.join(_SHOWN)}.")
    layout = _layout(deck, wanted, len(texts) + len(figures))
    slide, box = _started(deck, layout, wanted["title"], texts, bool(figures))
    if "notes" in wanted:
        slide.notes_slide.notes_text_frame.text = wanted["notes"]
    if "chart" in wanted:
        add_chart(slide, box, wanted["chart"])
    elif "cards" in wanted:
        add_cards(slide, box, wanted["cards"])
    elif "image" in wanted:
        picture = slide.shapes.add_picture(specs.picture(wanted["image"]), 0, 0)
        scale = min(box[2] / picture.width, box[3] / picture.height)
        picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
        picture.left, picture.top = (
            box[0] + (box[2] - picture.width) // 2,
            box[1] + (box[3] - picture.height) // 2,
        )
    elif "table" in wanted:
        pages = table_pages(box, specs.grid(wanted["table"]))
        for number, rows in enumerate(pages, 1):
            if number > 1:
                slide, _ = _started(deck, layout, f"{wanted['title']} ({number}/{len(pages)})", texts, True)
            add_table(slide, box, rows, wanted["table"])


def _of_kind(holder: Any, kinds: tuple[str, ...]) -> list[Any]:
    return [shape for shape in holder.placeholders if shape.placeholder_format.type.name in kinds]


def _layout(deck: Any, wanted: dict[str, Any], contents: int) -> Any:
    """Templates name their layouts in any language, so one is chosen by what it is for."""
    layouts = layouts_of(deck)
    if "layout" in wanted:
        fitting = [each for each in layouts if each.name == wanted["layout"]]
    else:
        cover = contents == ("subtitle" in wanted)
        purpose = ("secHead" if len(deck.slides) else "title") if cover else ("obj", "twoObj")[contents > 1]
        fitting = [each for each in layouts if each.element.get("type") == purpose] or [
            each
            for each in layouts
            if _of_kind(each, _TITLES) and len(_of_kind(each, _TEXTS)) == max(1, contents)
        ]
    if not fitting:
        raise Problem(f'Give a "layout" out of: {", ".join(each.name for each in layouts)}.')
    return fitting[0]


def _started(deck: Any, layout: Any, title: str, texts: list[Any], figure: bool) -> tuple[Any, Box]:
    """A slide with its texts and its number, and the box that is left for a figure."""
    slide = deck.slides.add_slide(layout)
    titles, slots = _of_kind(slide, _TITLES), _of_kind(slide, _TEXTS)
    width, height = deck.slide_width, deck.slide_height
    box = (width // 16, height // 4, width * 7 // 8, height * 2 // 3)
    if figure and (places := _of_kind(slide, _FIGURES) or slots):
        place = max(places, key=lambda shape: shape.width * shape.height)
        box, slots = (place.left, place.top, place.width, place.height), [s for s in slots if s is not place]
    if len(slots) < len(texts) or (title and not titles):
        raise Problem(f'The layout {layout.name} has no place for all of this. Give another "layout".')
    for shape, content in [*zip(titles, [title], strict=False), *zip(slots, texts, strict=False)]:
        write(shape, content)
        fit(shape)
    for shape in list(slide.placeholders):
        if not shape.text_frame.text:
            shape.element.getparent().remove(shape.element)
    if layout.element.get("type") not in ("title", "secHead"):
        for shape in _of_kind(layout, ("SLIDE_NUMBER", "FOOTER")):
            if shape.text_frame.text:
                copy = deepcopy(shape.element)
                copy.xpath(".//p:cNvPr")[0].set("id", str(slide.shapes._next_shape_id))
                slide.shapes._spTree.append(copy)
    return slide, box
