from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter


def write_book(extra=lambda sheet: None):
    """By another library than the one that edits it."""
    with xlsxwriter.Workbook("a.xlsx") as book:
        data, other = book.add_worksheet("My data"), book.add_worksheet("Other")
        money = book.add_format({"num_format": "0.000", "bold": True})
        data.add_table("A1:B4", {"name": "Costs", "columns": [{"header": "Item"}, {"header": "Cost"}]})
        data.write_column("A2", ["a", "b", "c"])
        data.write_column("B2", [1, 2, 3], money)
        data.write_formula("D6", '=SUM(B2:B4)+$B$4+LEN("B4")', None, 999)
        data.merge_range("A8:B8", "Merged")
        data.write_url("A9", "https://example.com/")
        data.set_row(7, 45)
        data.set_column("D:E", 30)
        data.conditional_format("B2:B4", {"type": "formula", "criteria": "=B2>$B$4", "format": money})
        data.data_validation("B2:B4", {"validate": "list", "source": "=$A$2:$A$4"})
        chart = book.add_chart({"type": "column"})
        chart.add_series({"values": "='My data'!$B$2:$B$4"})
        other.insert_chart("D1", chart)
        other.write_formula("A1", "='My data'!B4+B4+SUM('My data'!B:B)")
        book.define_name("Last", "='My data'!$B$4")
        extra(data)


def edited(office, *steps):
    office("xlsx", "edit", "a.xlsx", [{"sheet": "My data"} | step for step in steps])
    return openpyxl.load_workbook("a.xlsx")


def test_inserted_rows_move_all_that_points_at_them(office):
    write_book()

    book = edited(office, {"insert": "3:4"})

    data, other = book.worksheets
    assert data["D8"].value == '=SUM(B2:B6)+$B$6+LEN("B4")'
    assert other["A1"].value == "='My data'!B6+B4+SUM('My data'!B:B)"
    assert book.defined_names["Last"].attr_text == other._charts[0].series[0].val.numRef.f.replace(
        "$B$2:", ""
    )
    assert book.defined_names["Last"].attr_text == "'My data'!$B$6"
    assert (data.tables["Costs"].ref, str(data.merged_cells)) == ("A1:B6", "A10:B10")
    assert (data.row_dimensions[10].height, data["A11"].hyperlink.target) == (45, "https://example.com/")
    assert [(str(each.sqref), each.rules[0].formula) for each in data.conditional_formatting] == [
        ("B2:B6", ["B2>$B$6"])
    ]
    assert data.data_validations.dataValidation[0].formula1 == "$A$2:$A$6"
    assert [data[place].number_format for place in ("B3", "B6")] == ["0.000", "0.000"]


def test_deleted_rows_shrink_ranges_and_inserted_columns_move_widths(office):
    write_book()

    data, other = edited(office, {"delete": "2"}, {"insert": "A"}).worksheets

    assert data["E5"].value == '=SUM(C2:C3)+$C$3+LEN("B4")'
    assert other["A1"].value == "='My data'!C3+B4+SUM('My data'!C:C)"
    assert [each.rules[0].formula for each in data.conditional_formatting] == [["C2>$C$3"]]
    assert (data.column_dimensions["E"].max, int(data.column_dimensions["E"].width)) == (6, 30)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"set": {"D6": 5}}, "D6 holds a formula"),
        ({"delete": "4"}, "needs a deleted cell"),
        ({"insert": "B"}, "the table Costs"),
        ({"set": {"B8": 1}}, "merged"),
        ({"set": {"A1:XFD1000000": 1}}, "at most 1,000,000 cells"),
        ({"set": {"nowhere": 1}}, "NOWHERE is not a valid"),
        ({"set": {"F1": {"formula": '=LEN("a'}}}, "not a well-formed formula"),
        ({"set": {"F1": {"formula": "=SUM(A1"}}}, "not a well-formed formula"),
        ({"set": {"F1": 1}, "sheet": "Nope"}, "My data, Other"),
        ({"style": "A1", "bolt": True}, "Unknown key 'bolt'"),
    ],
)
def test_a_harmful_or_wrong_step_changes_nothing(office, step, said):
    write_book()
    steps = [{"sheet": "My data"} | each for each in ({"set": {"B2": 7}}, step)]

    message = office.refusal("xlsx", "edit", "a.xlsx", steps)

    assert message.startswith("Error: Step 2: ")
    assert said in message


def test_an_edit_that_would_drop_parts_needs_consent(office):
    write_book(
        lambda sheet: (sheet.insert_textbox("G1", "Hi"), sheet.add_sparkline("F1", {"range": "B2:B4"}))
    )
    command = ["xlsx", "edit", "a.xlsx", [{"sheet": "Other", "set": {"B1": 1}}]]

    assert "shapes or text boxes, sparklines" in office.refusal(*command)
    assert "Dropped: shapes" in office(*command, "--allow-loss", "--out", "b.xlsx")


def test_appended_rows_take_the_format_above_and_extend_the_filter(office, tmp_path):
    (tmp_path / "a.csv").write_text("Item,Cost\na,$1.50\n")
    office("xlsx", "from-csv", "a.csv", "a.xlsx")

    office("xlsx", "edit", "a.xlsx", [{"append": [["=b", {"formula": '=ifna(B2,"IFS(")'}]]}])

    sheet = openpyxl.load_workbook("a.xlsx").active
    assert (sheet["A3"].data_type, sheet["B3"].value) == ("s", '=_xlfn.ifna(B2,"IFS(")')
    assert (sheet["B3"].number_format, sheet.auto_filter.ref) == ('"$"#,##0.00', "A1:B3")


def test_recalculation_replaces_stale_results_lists_errors_and_touches_nothing_else(office):
    def more(sheet):
        sheet.write_row("F1", ["=1/0", '=A2&"!"', "=B2>0", "=DATE(2026,1,2)"])
        sheet.insert_textbox("G5", "Kept")

    write_book(more)

    with pytest.raises(SystemExit, match=r"My data!F1 #DIV/0! =1/0"):
        office("xlsx", "recalc", "a.xlsx", "--out", "b.xlsx")

    data = openpyxl.load_workbook("b.xlsx", data_only=True).active
    assert [data[place].value for place in ("D6", "F1", "G1", "H1", "I1")] == [
        11,
        "#DIV/0!",
        "a!",
        True,
        46024,
    ]
    with ZipFile("a.xlsx") as old, ZipFile("b.xlsx") as new:
        changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
    assert changed == ["xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"]
