"""Sample files for the office skills, and a way to run their commands in the test's own process."""

import io
import json
import runpy
import sys
from pathlib import Path

import pytest

from tests.support.environment import ROOT

SKILLS = ROOT / "layers" / "hydrant" / "skills"
SALES = "Date;Region;Product;Units;Revenue\r\n" + "".join(
    f"{10 + index * 4}.{month:02}.2026;{sold};{units};" + f"{units * 61:,}".replace(",", ".") + ",50 €\r\n"
    for month in range(1, 13)
    for index, sold in enumerate(["North;Desks", "South;Chairs", "Zürich;Desks"])
    for units in [40 + month * (3 - index) + month % 4 * 5]
)


class Office:
    """`office("xlsx", "edit", "a.xlsx", [step])`: a list or a dict goes to standard input as JSON."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys

    def __call__(self, script, *arguments):
        (path,) = SKILLS.glob(f"*/scripts/{script}.py")
        given = [json.dumps(each).encode() for each in arguments if isinstance(each, list | dict)]
        words = ["-" if isinstance(each, list | dict) else str(each) for each in arguments]
        with self.monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(path.parent), *sys.path])
            patch.setattr(sys, "argv", [str(path), *words])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(given))))
            patch.setattr(sys, "dont_write_bytecode", True)
            runpy.run_path(str(path), run_name="__main__")
        return "".join(self.capsys.readouterr())

    def refusal(self, *arguments):
        """The message of a command that must fail, and leave every file as it was."""
        before = _files()
        with pytest.raises(SystemExit) as stopped:
            self(*arguments)
        assert _files() == before
        return stopped.value.code


def _files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def write_form(path):
    """Two pages. The first has a ruled table and a field of each kind."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(path), (595, 842))
    form = canvas.acroForm
    for y, label in zip(
        range(760, 500, -50), ["Name", "Agree", "Size", "Country", "Code", "Notes"], strict=True
    ):
        canvas.drawString(72, y + 6, label)
    form.textfield(name="name", x=150, y=760, width=250, height=22, tooltip="Full name")
    form.checkbox(name="agree", x=150, y=710)
    for x, size in ((150, "small"), (200, "large")):
        form.radio(name="size", value=size, x=x, y=660, selected=size == "small")
    form.choice(
        name="country", value="fr", options=[("France", "fr"), ("Japan", "jp")], x=150, y=610, height=22
    )
    form.textfield(name="code", x=150, y=560, width=120, height=22, maxlen=6, fieldFlags="comb")
    form.textfield(name="notes", x=150, y=470, width=250, height=62, maxlen=900, fieldFlags="multiline")
    canvas.grid([72, 172, 272], [300, 280, 260])
    for x, y, text in ((76, 285, "Item"), (176, 285, "Price"), (76, 265, "Desk"), (176, 265, "1,250")):
        canvas.drawString(x, y, text)
    canvas.showPage()
    canvas.drawString(72, 760, "Terms and conditions")
    canvas.save()
