import io
import random
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hydrant.agent.content import Unusable
from hydrant.agent.documents.reader import Reader, Unfinished
from hydrant.domain.redaction import conceal
from hydrant.features.knowledge import chunks
from hydrant.features.knowledge.reading import passages_in
from tests.support import office
from tests.support.media import pdf


def cut(name, text):
    return list(chunks.of_text(name, text))


def prose(paragraphs, seed=1):
    words = random.Random(seed)
    return [" ".join(f"w{words.randrange(9999)}" for _ in range(40)) for _ in range(paragraphs)]


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


async def test_each_kind_of_document_knows_its_places():
    page = b'<meta charset="latin1"><script>x()</script><h2>Caf\xe9</h2><p>Open daily</p>'
    async with Reader() as reader:

        async def read(data, name="file"):
            return {each.place: each.text for each in await passages_in(reader, name, data)}

        assert await read(office.pages("", "Second", "Third")) == {", page 2": "Second", ", page 3": "Third"}
        assert await read(office.deck()) == {
            ", slide 1": "Welcome",
            ", slide 2": "Roadmap\nNotes: Mention the launch",
        }
        assert await read(page, "a.HTML") == {', section "Café"': "## Café\n\nOpen daily"}
        assert await read(office.handbook()) == {
            ", paragraph 1": "Read this first.",
            ', section "Trains"': "# Travel\n\n## Trains\n\nSecond class is reimbursed\n\n"
            "    # of tickets is no heading\n\nCity | Allowance\nOslo | 95",
            ", footer": "Revision 7",
        }
        sheet = await read(office.ledger(200))
    place, text = list(sheet.items())[-1]
    assert place.startswith(', sheet "Costs", rows ') and place.endswith("-203")
    assert text.startswith("Item | Bought | Price | Tax\ngadget")
    assert text.endswith("gadget199 | 2024-03-05 | 0.3 | 19%")
    assert "confidential" not in str(sheet)


async def test_a_bad_file_is_refused_with_its_cause_and_the_next_is_read():
    key = b"-----BEGIN OPENSSH PRIVATE KEY-----\n" + b"b3Bl" * 17
    bad = [
        (b"%PDF-1.7 no more", "damaged"),
        (pdf("Shut", password="x"), "encrypted"),
        (office.pages(""), "holds no text"),
        (office.handbook()[:-500], "damaged"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": bytes(200_000_001)}), "unpacks to over"),
        (zipped({"a.txt": "hello"}), "no .*UTF-8 text"),
        (b"\xd0\xcf\x11\xe0\0", "old Office format"),
        ("Grüße".encode("utf-16"), "save text as UTF-8"),
        (b"a\0b", "NUL bytes"),
        (b"a" + b"\n" * 300_000, "300,000 lines"),
        (b" \n", "empty"),
        (b"a" * 5_000_001, "5,000,000 characters"),
        (b"# a\nb\n" * 10_001, "10,000 passages"),
        (key, "private key"),
    ]
    async with Reader() as reader:
        for data, cause in bad:
            with pytest.raises(Unusable, match=cause):
                await passages_in(reader, "a.md", data)
        assert await passages_in(reader, "a.pdf", pdf("Fine"))


async def test_a_reader_that_dies_is_replaced():
    async with Reader() as reader:
        await reader.read("pdf", pdf("One"))
        reader._process.kill()
        with pytest.raises(Unfinished):
            await reader.read("pdf", pdf("Two"))
        assert (await reader.read("pdf", pdf("Three")))[0].text == "Three"


async def test_no_cut_leaves_a_piece_of_a_secret():
    secret = conceal("Zq7" * 30)
    found = await passages_in(Reader(), "a.txt", f"{'x' * 650}{secret}{'y' * 2000}".encode())
    assert len(found) > 1 and not any("Zq7" in each.text for each in found)


def test_markdown_is_cut_at_headings_but_not_at_those_in_code():
    text = "Guide\r\n=====\r\n\r\n## Install\r\n```sh\r\n# as root\r\n```\r\n\r\n## Use\r\nRun it.\r\n"
    assert [(each.title, each.place) for each in cut("a.md", text)] == [
        ("Guide > Install", ":1-7"),
        ("Guide > Use", ":9-10"),
    ]


def test_code_is_cut_between_definitions_with_what_stands_above_them():
    body = "".join(f"        value_{n} = compute({n})\n" + "\n" * (n % 7 == 0) for n in range(30))
    text = "class Pump:\n" + "".join(f"    # why\n    @timed\n    def {n}(self):\n{body}" for n in "abc")
    found = cut("pump.py", text)
    assert [each.title for each in found] == ["Pump", "Pump.b", "Pump.c"]
    assert found[1].text.startswith("    # why\n    @timed\n    def b(self):")


@pytest.mark.parametrize("above", ["", "sep=;\n", "Stock, as of May;;\n;;\n"])
def test_each_piece_of_a_table_has_its_header_and_whole_rows(above):
    rows = "".join(f'item{n};"two\nlines";1,5\n' for n in range(300))
    found = cut("a.csv", f"{above}name;note;price\n{rows}")
    assert len(found) > 3
    assert all(each.text.startswith("name;note;price\nitem") for each in found[1:])


def test_an_edit_changes_only_the_passages_around_it():
    paragraphs = prose(400)
    before = {each.text for each in cut("a.txt", "\n\n".join(paragraphs))}
    for at in (0, 57, 200, 399):
        after = cut("a.txt", "\n\n".join([*paragraphs[:at], *prose(1, seed=2), *paragraphs[at:]]))
        assert len(before) > 80 and len({each.text for each in after} - before) <= 3


_ROWS = st.sampled_from(
    ["", "# Head", "---", "```", "def f():", "    x = 1", "@a", "\f", "word " * 100, "字" * 2000]
)


@settings(max_examples=60, deadline=None)
@given(st.lists(_ROWS, max_size=40), st.sampled_from(["a.md", "a.py", "a.txt"]))
def test_nothing_is_lost_and_each_passage_is_in_the_lines_that_it_cites(rows, name):
    found = cut(name, "\n".join(rows))
    assert "".join("".join(each.text for each in found).split()) == "".join("".join(rows).split())
    for each in found:
        numbers = list(map(int, each.place[1:].split("-")))
        assert each.text in "\n".join(rows[numbers[0] - 1 : numbers[-1]])
        assert len(each.text) <= chunks.LONGEST
