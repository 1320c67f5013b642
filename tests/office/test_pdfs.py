import subprocess

import pytest
from PIL import Image, ImageChops
from pypdf import PdfReader, PdfWriter
from pypdf.generic import RectangleObject

from tests.support.documents import write_form


@pytest.fixture(autouse=True)
def form(office):
    write_form("form.pdf")


def test_each_kind_of_field_is_stored_and_shown_in_any_alphabet(office):
    values = {"name": "Łukasz Иванов 山田", "agree": True, "size": "large", "country": "Japan", "code": "007"}

    office("pdf", "fill", "form.pdf", values | {"notes": "Ωμέγα (and) more\\ " * 12}, "out.pdf")

    reader = PdfReader("out.pdf")
    stored = {name: each.get("/V") for name, each in reader.get_fields().items()}
    assert stored.items() >= (values | {"agree": "/Yes", "size": "/large", "country": "jp"}).items()
    states = [each["/AS"] for each in reader.pages[0].annotations if "/AS" in each.get_object()]
    assert states == ["/Yes", "/Off", "/large"]
    shown = subprocess.check_output(["pdftotext", "-raw", "out.pdf", "-"], text=True)
    assert values["name"] in shown
    assert (shown.count("Ωμέγα"), "Japan" in shown) == (12, True)


def test_a_value_that_cannot_be_drawn_is_stored_and_left_to_the_viewer(office):
    assert "left to the viewer" in office("pdf", "fill", "form.pdf", {"name": "שלום"}, "out.pdf")

    reader = PdfReader("out.pdf")
    assert reader.get_fields()["name"]["/V"] == "שלום"
    assert reader.root_object["/AcroForm"]["/NeedAppearances"].value


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"nmae": "x"}, "There are: name, agree"),
        ({"size": "huge"}, "small, large"),
        ({"agree": "no"}, "true, false"),
        ({"code": "1234567"}, "at most 6"),
        ({"name": "W" * 99}, "does not fit"),
    ],
)
def test_a_wrong_value_is_refused(office, values, said):
    assert said in office.refusal("pdf", "fill", "form.pdf", values, "form.pdf")


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_an_overlay_lands_upright_where_it_is_asked_on_a_turned_and_cropped_page(office, turn):
    writer = PdfWriter()
    page = writer.add_blank_page(500, 700).rotate(turn)
    page.mediabox = RectangleObject([5, -10, 500, 690])
    page.cropbox = RectangleObject([20, 50, 420, 650])
    writer.write("blank.pdf")

    office(
        "pdf",
        "overlay",
        "blank.pdf",
        [{"page": 1, "x": 100, "y": 40, "text": "Approved", "size": 20}],
        "a.pdf",
    )

    office("office", "render", "a.pdf", "pages", "--pixels", "600")
    ink = ImageChops.invert(Image.open("pages/page-1.png")).getbbox()
    assert ink == pytest.approx((100, 41, 186, 60), abs=3)
    *box, word = office("pdf", "words", "a.pdf").splitlines()[1].split()
    assert (word, [int(edge) for edge in box]) == ("Approved", pytest.approx(ink, abs=3))


def test_a_locked_file_needs_its_password(office):
    writer = PdfWriter(clone_from="form.pdf")
    writer.encrypt("sesame", algorithm="AES-128")
    writer.write("locked.pdf")

    assert "--password" in office.refusal("pdf", "text", "locked.pdf")
    assert "Terms and conditions" in office("pdf", "text", "locked.pdf", "--password", "sesame")


def test_pages_are_joined_in_the_order_given(office):
    office("pdf", "join", "out.pdf", "form.pdf:2", "form.pdf")

    assert [page.extract_text()[:4] for page in PdfReader("out.pdf").pages] == ["Term", "Name", "Term"]
    assert "pages are 1 to 2" in office.refusal("pdf", "join", "out.pdf", "form.pdf:3")
