from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

TIDY = "Zip,Day,Amount\n01234,2026-03-25,1234.5\n98765,2026-04-02,-7.25\n"


def rows(office, text, *options, encoding="utf-8"):
    Path("in.csv").write_text(text, encoding, newline="")
    office("xlsx", "from-csv", "in.csv", "out.xlsx", *options)
    return list(openpyxl.load_workbook("out.xlsx").active.values)


@pytest.mark.parametrize(
    "text",
    [
        TIDY,
        "\ufeff" + TIDY.replace("\n", "\r\n"),
        TIDY.replace(",", "\t"),
        "Zip;Day;Amount\n01234;25.03.2026;1.234,50 €\n98765;02.04.2026;-7,25 €",
        "sep=|\nZip|Day|Amount\n01234|25/03/2026|1\xa0234,5\n98765|02/04/2026|\u22127,25\n",
        'Sales,,\n,,\nZip, Day, Amount,\n01234,3/25/2026,"$1,234.50",\n\n98765,4/2/2026,($7.25),\n,,\n',
        'Zip,Day,Amount\n01234,"Mar 25, 2026",1.2345E+03\nZip,Day,Amount\n98765,2-Apr-26,7.25-\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(office, text):
    assert rows(office, text) == [
        ("Zip", "Day", "Amount"),
        ("01234", datetime.fromisoformat("2026-03-25"), 1234.5),
        ("98765", datetime.fromisoformat("2026-04-02"), -7.25),
    ]


def test_ids_and_telephone_numbers_stay_text_and_percentages_become_fractions(office):
    found = rows(office, "Id,Phone,Share\n12345678901234567890,+4930123456,12.5%\n7,+4930654321,n/a\n")

    assert found[1:] == [("12345678901234567890", "+4930123456", 0.125), ("7", "+4930654321", None)]


@pytest.mark.parametrize(
    ("value", "option", "meant"),
    [
        ("1.234", ["--decimal", ","], 1234),
        ("01/02/2026", ["--dates", "dmy"], datetime.fromisoformat("2026-02-01")),
    ],
)
def test_what_can_be_read_two_ways_needs_an_option(office, value, option, meant):
    assert rows(office, f"Name;Value\nA;{value}\n", *option)[1] == ("A", meant)

    message = office.refusal("xlsx", "from-csv", "in.csv", "out.xlsx")
    assert f"Line 2, Value: '{value}'" in message
    assert " ".join(option) in message


def test_another_column_settles_the_decimal_mark(office):
    assert rows(office, "Units;Price\n1.234;2,5\n")[1] == (1234, 2.5)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(office, encoding):
    assert rows(office, "City,N\nZürich,1\n", "--encoding", encoding, encoding=encoding)[1] == ("Zürich", 1)
    assert "--encoding" in office.refusal("xlsx", "from-csv", "in.csv", "out.xlsx")


@pytest.mark.parametrize(
    ("text", "said"),
    [("", "no rows"), ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3"), ('a,b\n1,"2\n3,4\n', "Line 2")],
)
def test_a_broken_table_is_refused_with_its_line(office, text, said):
    Path("in.csv").write_text(text)

    assert said in office.refusal("xlsx", "clean", "in.csv", "out.csv")


def test_the_value_that_makes_a_column_text_is_named(office):
    Path("in.csv").write_text("a,b\nx,1\ny,2\nz,about 3\n")

    assert "'about 3' on line 4" in office("xlsx", "clean", "in.csv", "out.csv")


def test_text_from_data_never_becomes_a_formula(office):
    assert rows(office, "=A1,N\n=1+1,-2\n#N/A,3\n@SUM(B1),4\n")[1] == ("=1+1", -2)
    assert {cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["A"]} == {"s"}

    office("xlsx", "clean", "in.csv", "out.csv")
    assert Path("out.csv").read_text("utf-8-sig") == "'=A1,N\n'=1+1,-2\n#N/A,3\n'@SUM(B1),4\n"
