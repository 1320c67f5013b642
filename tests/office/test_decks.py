import io
from pathlib import Path

import openpyxl
import pptx
import pytest
from pptx.util import Inches

from tests.support.documents import SALES


def charts(deck):
    return {
        slide.shapes.title.text: dict(zip(plot.categories, plot.series[0].values, strict=True))
        for slide in deck.slides
        for shape in slide.shapes
        if shape.has_chart
        for plot in shape.chart.plots
    }


def titles(path):
    return [slide.shapes.title.text for slide in pptx.Presentation(path).slides]


def write_template():
    """The library's own 4:3 deck, with layouts named in another language."""
    deck = pptx.Presentation()
    for index, layout in enumerate(deck.slide_layouts):
        layout.name = f"Folie {index}"
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text = "Plan for 20"
    slide.shapes.title.text_frame.paragraphs[0].add_run().text = "25 and 2025"
    slide.placeholders[1].text = "Old"
    slide.placeholders[1].text_frame.paragraphs[0].runs[0].font.italic = True
    deck.save("brand.pptx")


def test_a_csv_becomes_a_wide_deck_with_native_charts_of_its_sums(office):
    Path("sales.csv").write_text(SALES + "Total;;;2178;132.876,00 €\n".replace("Total;", ";Total"))

    office("deck", "from-csv", "sales.csv", "a.pptx")

    deck = pptx.Presentation("a.pptx")
    assert round(deck.slide_width / deck.slide_height, 2) == 1.78
    found = charts(deck)
    assert found["Units by Region: North is highest at 804"] == {"North": 804, "South": 726, "Zürich": 648}
    assert list(found["Units by month: Nov 2026 is highest at 231"])[:2] == ["Jan 2026", "Feb 2026"]
    assert titles("a.pptx")[-1] == "The data: first 8 of 36 rows"
    office("deck", "create", "a.slides.json", "b.pptx")
    assert charts(pptx.Presentation("b.pptx")) == found


def test_a_chart_says_how_many_periods_have_no_data(office):
    Path("a.csv").write_text("Date,Units\n2026-01-05,1\n2026-02-05,2\n2026-04-05,\n2026-05-05,3\n")

    office("deck", "from-csv", "a.csv", "a.pptx")

    assert "Units by month (2 with no data left out): May 2026 is highest at 3" in titles("a.pptx")


def test_prices_are_averaged_and_ids_are_not_measures(office):
    Path("a.csv").write_text("Order id,Shop,Unit price,Cut\n1,A,2,5%\n2,A,4,10%\n3,B,5,0%\n")

    office("deck", "from-csv", "a.csv", "a.pptx")

    assert charts(pptx.Presentation("a.pptx")) == {
        "Average Unit price by Shop: B is highest at 5": {"B": 5, "A": 3},
        "Average Cut by Shop: A is highest at 7.5%": {"A": 0.075, "B": 0},
    }


def test_a_label_stays_text_in_the_workbook_behind_a_chart(office):
    office(
        "deck", "create", [{"title": "T", "chart": {"labels": ["=1+1"], "series": {"=A1": [1]}}}], "a.pptx"
    )

    chart = pptx.Presentation("a.pptx").slides[0].shapes[-1].chart
    sheet = openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)).active
    assert [(sheet[place].value, sheet[place].data_type) for place in ("A2", "B1")] == [
        ("=1+1", "s"),
        ("=A1", "s"),
    ]


def test_a_long_table_goes_on_and_long_text_shrinks(office):
    rows = [["N", "Text"], *([number, "word " * 30] for number in range(20))]

    office(
        "deck", "create", [{"title": "T", "table": rows}, {"title": "B", "bullets": ["Point"] * 13}], "a.pptx"
    )

    deck = pptx.Presentation("a.pptx")
    frames = [shape for slide in deck.slides for shape in slide.shapes if shape.has_table]
    assert [row.cells[0].text for each in frames for row in list(each.table.rows)[1:]] == [
        *map(str, range(20))
    ]
    assert max(each.top + each.height for each in frames) < deck.slide_height
    assert 14 <= deck.slides[-1].placeholders[1].text_frame.paragraphs[0].runs[0].font.size.pt < 22


@pytest.mark.parametrize(
    ("slide", "said"),
    [
        ({"bullets": ["A long point that goes on"] * 40}, "does not fit"),
        ({"chart": {"labels": ["a", "b"], "series": {"s": [1, "2"]}}}, "one number or null for each label"),
        ({"table": [["a", "b"], ["c"]]}, "as many cells"),
        ({"layout": "Fancy"}, "Title and Content"),
        ({"image": __file__}, "not a PNG"),
        ({"bulets": []}, "Unknown key"),
    ],
)
def test_a_slide_that_cannot_be_made_well_is_refused(office, slide, said):
    assert said in office.refusal("deck", "create", [{"title": "T"} | slide], "a.pptx")


def test_a_template_gives_its_layouts_and_none_of_its_slides(office):
    write_template()

    slides = [{"title": "New", "subtitle": "S"}, {"title": "Points", "bullets": ["a", ["b"]]}]
    office("deck", "create", slides, "a.pptx", "--template", "brand.pptx")

    deck = pptx.Presentation("a.pptx")
    assert [slide.slide_layout.name for slide in deck.slides] == ["Folie 0", "Folie 1"]
    assert (deck.slide_width, len(deck.slide_layouts)) == (Inches(10), 11)
    assert [each.level for each in deck.slides[1].placeholders[1].text_frame.paragraphs] == [0, 1]


def test_edits_keep_layouts_and_formats_and_count_slides_as_they_were(office):
    write_template()
    chart = {"labels": ["a"], "series": {"s": [1]}, "format": "0.0%"}
    first = [
        {"add": {"title": "Gone", "bullets": ["x"]}, "after": 0},
        {"add": {"title": "Chart", "chart": chart}},
        {"replace": "2025", "with": "2026/27"},
        {"slide": 1, "shape": 3, "text": ["One", "Two"]},
    ]
    office("deck", "edit", "brand.pptx", first)
    shape = pptx.Presentation("brand.pptx").slides[2].shapes[-1].shape_id
    refill = {"slide": 3, "shape": shape, "chart": {"labels": ["b", "c"], "series": {"s": [2, 3]}}}

    office(
        "deck",
        "edit",
        "brand.pptx",
        [{"delete": 1}, {"add": {"title": "End"}}, refill, {"move": 3, "after": 0}],
    )

    deck = pptx.Presentation("brand.pptx")
    assert titles("brand.pptx") == ["Chart", "Plan for 2026/27 and 2026/27", "End"]
    assert charts(deck) == {"Chart": {"b": 2, "c": 3}}
    paragraphs = deck.slides[1].placeholders[1].text_frame.paragraphs
    assert [(each.text, each.runs[0].font.italic) for each in paragraphs] == [("One", True), ("Two", True)]
    assert "no slide 9" in office.refusal("deck", "edit", "brand.pptx", [{"delete": 1}, {"delete": 9}])


def test_the_check_names_layout_faults(office):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.placeholders[1].text = "Line\n" * 30
    slide.shapes.add_textbox(Inches(8), Inches(3), Inches(4), Inches(1)).text = "Far out"
    deck.save("a.pptx")

    said = office("deck", "check", "a.pptx", "preview")

    assert said.splitlines()[:4] == [
        "Slide 1: Title 1 is empty.",
        "Slide 1: the text of Content Placeholder 2 probably overflows.",
        "Slide 1: TextBox 3 reaches outside the slide.",
        "Slide 1: Content Placeholder 2 and TextBox 3 overlap.",
    ]
