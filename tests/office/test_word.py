import subprocess
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls


@pytest.fixture(autouse=True)
def contract(office):
    document = docx.Document()
    paragraph = document.add_paragraph("Sold by Ac")
    paragraph.add_run("me Ltd\tand").bold = True
    paragraph.add_run(" Acme Ltd\u2019s agent.")
    document.add_table(1, 1).cell(0, 0).text = "Acme Ltd"
    document.add_paragraph("Last item", "List Bullet")
    document.sections[0].header.paragraphs[0].text = "Acme Ltd, page"
    document.save("a.docx")


def by_pandoc(changes):
    """Another reader's view of the tracked changes."""
    command = ["pandoc", "a.docx", "--to=plain", f"--track-changes={changes}"]
    return " ".join(subprocess.check_output(command, text=True).split())


def test_text_is_replaced_across_runs_and_in_tables_and_headers(office):
    assert "4 places" in office("word", "replace", "a.docx", "Acme Ltd", "<Acme> & Ltd")

    document = docx.Document("a.docx")
    assert document.paragraphs[0].text == "Sold by <Acme> & Ltd\tand <Acme> & Ltd\u2019s agent."
    assert "".join(run.text for run in document.paragraphs[0].runs if run.bold) == " Ltd\tand"
    assert document.tables[0].cell(0, 0).text == "<Acme> & Ltd"
    assert document.sections[0].header.paragraphs[0].text == "<Acme> & Ltd, page"


def test_footnotes_are_read_and_changed_and_prices_stay_text(office):
    Path("a.md").write_text("From $5 to $6 <each>.[^1]\n\n[^1]: Acme's price.\n")
    office("word", "create", "a.md", "b.docx", "--template", "a.docx")

    office("word", "replace", "b.docx", "Acme's", "Our")

    said = office("word", "read", "b.docx")
    assert [
        text for text in ("From $5 to $6 <each>.", "Our price.", "Acme Ltd, page") if text not in said
    ] == []


def test_tracked_changes_can_be_accepted_or_rejected(office):
    before = office("word", "read", "a.docx")
    office("word", "replace", "a.docx", "Acme", "Big Bolt Co", "--track", "--author", "Legal")
    office("word", "replace", "a.docx", "Bolt", "Nut", "--track")
    office("word", "insert", "a.docx", "Last item", "One more\nAnd another", "--track")
    after = office("word", "read", "a.docx")

    assert "[ListBullet] Last item\n[ListBullet] One more\n[ListBullet] And another" in after
    assert "Sold by Big Nut Co Ltd" in by_pandoc("accept")
    assert "Sold by Acme Ltd" in by_pandoc("reject")
    assert "header1: Legal deleted 'Acme'" in office("word", "changes", "a.docx")
    for verdict, text, paragraphs in (("accept", after, 4), ("reject", before, 2)):
        office("word", verdict, "a.docx", "--out", "b.docx")
        assert office("word", "read", "b.docx") == text
        assert office("word", "changes", "b.docx") == "0 tracked changes\n"
        assert len(docx.Document("b.docx").paragraphs) == paragraphs

    office("word", "reject", "a.docx", "--author", "Hydrant")
    assert "Sold by Big Bolt Co Ltd" in office("word", "read", "a.docx")
    assert "Hydrant" not in office("word", "changes", "a.docx")


def test_changes_of_format_and_of_rows_are_settled_one_by_one(office):
    document, who = docx.Document("a.docx"), f'{nsdecls("w")} w:author="Legal"'
    bold = document.paragraphs[0].runs[1]._r.rPr
    bold.append(parse_xml(f'<w:rPrChange {who} w:id="1"><w:rPr><w:i/></w:rPr></w:rPrChange>'))
    document.tables[0].add_row()._tr.get_or_add_trPr().append(parse_xml(f'<w:ins {who} w:id="2"/>'))
    document.save("a.docx")

    office("word", "reject", "a.docx", "--ids", "1")
    run = docx.Document("a.docx").paragraphs[0].runs[1]
    assert (run.bold, run.italic) == (None, True)
    assert "[2] body: Legal inserted table row" in office("word", "changes", "a.docx")

    office("word", "reject", "a.docx")
    assert len(docx.Document("a.docx").tables[0].rows) == 1


def test_a_comment_is_anchored_to_exactly_its_phrase(office):
    office("word", "comment", "a.docx", "Acme Ltd", "Full name?", "--occurrence", "1", "--author", "Legal")

    assert [(each.author, each.text) for each in docx.Document("a.docx").comments] == [
        ("Legal", "Full name?")
    ]
    assert "by Legal on 'Acme Ltd': Full name?" in office("word", "read", "a.docx")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["replace", "a.docx", "Nobody", "x"], "was not found"),
        (["replace", "a.docx", "", "x"], "is empty"),
        (["comment", "a.docx", "Acme", "x"], "stands in 3 places"),
        (["insert", "a.docx", "Sold", "x", "--style", "Fancy"], "no style 'Fancy'"),
        (["accept", "a.docx", "--ids", "9"], "no tracked change 9"),
    ],
)
def test_an_unclear_edit_is_refused(office, command, said):
    assert said in office.refusal("word", *command)
