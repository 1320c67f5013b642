"""Decks as files: made, read, edited and checked."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import pptx
import specs
from commandline import Problem, opening, replacing
from deck_figures import chart_data
from deck_slides import add_slide, layouts_of
from deck_text import fit, overflows, replace, write
from deck_theme import new_deck
from rendering import render


def create(spec: Path, out: Path, *, template: Path | None = None) -> None:
    """Make a deck from a JSON list of slides."""
    build(specs.steps(spec), out, template)


def build(slides: list[Any], out: Path, template: Path | None) -> None:
    deck = _load(template) if template else new_deck()
    for slide in list(deck.slides):
        _delete(deck, slide)
    for number, entry in enumerate(slides, 1):
        with specs.at(f"Slide {number}"):
            add_slide(deck, entry)
    deck.core_properties.title = slides[0]["title"][:255]
    _save(deck, out)


def read(source: Path) -> None:
    """Print the layouts, and each slide's shapes with their ids."""
    deck = _load(source)
    print(f"Layouts: {', '.join(layout.name for layout in layouts_of(deck))}")
    for number, slide in enumerate(deck.slides, 1):
        print(f"## Slide {number} ({slide.slide_layout.name})")
        for shape in _shapes(slide):
            print(f"[{shape.shape_id}] {shape.name}: {_content(shape)}")
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            print(f"Notes: {slide.notes_slide.notes_text_frame.text}")


def edit(source: Path, steps: Path, *, out: Path | None = None) -> None:
    """Apply a JSON list of steps, all or none. Slide numbers are those from before the first step."""
    deck = _load(source)
    slides = list(deck.slides)
    for number, step in enumerate(specs.steps(steps), 1):
        with specs.at(f"Step {number}"):
            _apply(deck, slides, step)
    _save(deck, out or source)


def check(source: Path, folder: Path) -> None:
    """Render thumbnails, and list what overflows, overlaps, leaves the slide or is empty."""
    deck = _load(source)
    faults = [
        f"Slide {number}: {fault}"
        for number, slide in enumerate(deck.slides, 1)
        for fault in _faults(deck, slide)
    ]
    print("\n".join(faults) or "No layout faults found.")
    render(source, folder)


def _load(path: Path) -> Any:
    with opening(path, "pptx"):
        return pptx.Presentation(str(path))


def _save(deck: Any, out: Path) -> None:
    with replacing(out, ".pptx") as draft:
        deck.save(draft)
    print(f"{len(deck.slides)} slides")


def _shapes(holder: Any) -> Iterator[Any]:
    for shape in holder.shapes:
        yield from _shapes(shape) if hasattr(shape, "shapes") else [shape]


def _content(shape: Any) -> object:
    if getattr(shape, "has_chart", False):
        return [
            {
                "labels": list(plot.categories),
                "series": {each.name: list(each.values) for each in plot.series},
            }
            for plot in shape.chart.plots
        ]
    if getattr(shape, "has_table", False):
        return [[cell.text for cell in row.cells] for row in shape.table.rows]
    return repr(shape.text_frame.text) if shape.has_text_frame else "(no text)"


def _apply(deck: Any, slides: list[Any], step: Any) -> None:
    def slide_at(key: str) -> Any:
        if not 1 <= step[key] <= len(slides) or slides[step[key] - 1] is None:
            raise Problem(f"There is no slide {step[key]}. The deck had {len(slides)}.")
        return slides[step[key] - 1]

    def place(entries: list[Any]) -> None:
        anchor = _entry(deck, slide_at("after")) if step["after"] else None
        for entry in reversed(entries):
            if anchor is None:
                entry.getparent().insert(0, entry)
            elif anchor is not entry:
                anchor.addnext(entry)

    match step:
        case {"replace": _}:
            specs.shaped(step, {"replace": str, "with": str}, slide=int)
            _replace(
                [slide_at("slide")] if "slide" in step else list(deck.slides), step["replace"], step["with"]
            )
        case {"add": _}:
            count = len(deck.slides)
            add_slide(deck, specs.shaped(step, {"add": dict}, after=int)["add"])
            if "after" in step:
                place(deck.slides._sldIdLst[count:])
        case {"move": _}:
            specs.shaped(step, {"move": int, "after": int})
            place([_entry(deck, slide_at("move"))])
        case {"delete": _}:
            specs.shaped(step, {"delete": int})
            _delete(deck, slide_at("delete"))
            slides[step["delete"] - 1] = None
        case {"shape": _}:
            specs.shaped(step, {"slide": int, "shape": int}, text=(str, list), chart=dict, table=list)
            _refill(slide_at("slide"), step)
        case _:
            raise Problem("A step is an object with one of: replace, add, move, delete, shape.")


def _entry(deck: Any, slide: Any) -> Any:
    return deck.slides._sldIdLst[deck.slides.index(slide)]


def _delete(deck: Any, slide: Any) -> None:
    entry = _entry(deck, slide)
    # Sections and custom shows list slides too, and PowerPoint calls a deck with a stale entry damaged.
    listed = f'.//*[local-name()="sldId"][@id="{entry.id}"] | .//p:sld[@r:id="{entry.rId}"]'
    for mention in deck.element.xpath(listed):
        mention.getparent().remove(mention)
    deck.part.rels.pop(entry.rId)
    deck.part.rename_slide_parts([each.rId for each in deck.slides._sldIdLst])
    for other in deck.slides:  # a link would keep the slide in the file
        for key, link in list(other.part.rels.items()):
            if not link.is_external and link.target_part is slide.part:
                for mention in other.element.xpath(f'.//*[@r:id="{key}"]'):
                    mention.getparent().remove(mention)
                other.part.rels.pop(key)


def _replace(slides: list[Any], old: str, new: str) -> None:
    pages = [*slides, *(slide.notes_slide for slide in slides if slide.has_notes_slide)]
    count = old and sum(replace(each, old, new) for page in pages for each in page.element.xpath(".//a:p"))
    if not count:
        raise Problem(f"{old!r} was not found.")
    print(f"Replaced {old!r} in {count} places")


def _refill(slide: Any, step: dict[str, Any]) -> None:
    shape = next((each for each in _shapes(slide) if each.shape_id == step["shape"]), None)
    if shape is None:
        raise Problem(f"The slide has no shape {step['shape']}. `read` lists the ids.")
    if "text" in step and shape.has_text_frame:
        write(shape, step["text"])
        fit(shape)
    elif "chart" in step and getattr(shape, "has_chart", False):
        wanted = specs.shaped(step["chart"], {"labels": list, "series": dict}, format=str)
        formats = shape.chart._chartSpace.xpath(".//c:val//c:formatCode/text()")
        if not formats and not shape.chart._chartSpace.xpath(".//c:val"):
            raise Problem("Only charts with labels and series can be refilled, not scatter or bubble charts.")
        shape.chart.replace_data(chart_data(wanted, *formats[:1]))
    elif "table" in step and getattr(shape, "has_table", False):
        rows = shape.table.rows
        if [len(row) for row in specs.grid(step["table"])] != [len(row.cells) for row in rows]:
            raise Problem("The rows must match the table's size. For another size, add a new slide.")
        for row, values in zip(rows, step["table"], strict=True):
            for cell, value in zip(row.cells, values, strict=True):
                write(cell, "" if value is None else str(value))
    else:
        raise Problem(f"Give the text, chart or table that {shape.name} holds.")


def _faults(deck: Any, slide: Any) -> Iterator[str]:
    slack, solid = deck.slide_width // 200, []
    for shape in slide.shapes:
        if shape.width is None:
            continue
        box = (shape.left, shape.top, shape.left + shape.width, shape.top + shape.height)
        if min(box[0], box[1], deck.slide_width - box[2], deck.slide_height - box[3]) < -slack:
            yield f"{shape.name} reaches outside the slide."
        if shape.has_text_frame and overflows(shape):
            yield f"the text of {shape.name} probably overflows."
        if shape.has_text_frame and shape.is_placeholder and not shape.text_frame.text.strip():
            yield f"{shape.name} is empty."
        elif hasattr(shape, "has_chart") or (shape.has_text_frame and shape.text_frame.text.strip()):
            solid.append((shape.name, box))
    for (one, a), (other, b) in combinations(solid, 2):
        if min(min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])) > slack:
            yield f"{one} and {other} overlap."
