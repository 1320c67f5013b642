"""Every command in the skills' instructions, run in a real sandbox as it is written there."""

import re
import shutil
import subprocess
import sys

import docx
import openpyxl
import pytest
from PIL import Image

from tests.support.documents import SALES, SKILLS, write_form
from tests.support.environment import clean_env
from tests.support.sandboxes import local, started  # noqa: F401

EXPECTED = {
    "pptx": ["36 rows", "Revenue (number €)", "No layout faults found", "Rendered 4 of 4 pages"],
    "xlsx": ["D2 =B2*C2 -> ?", "4 formulas, 0 errors"],
    "docx": ["Hydrant deleted '30'", "Accepted 4 changes", "Rendered 1 of 1 pages"],
    "pdf": ["Terms and conditions", 'Desk,"1,250"', '"type": "radio"', "Rendered 2 of 2 pages"],
    "office-workflows": ["Wrote report.pdf", "Wrote preview/sheet-1.png"],
}


@pytest.mark.parametrize("skill", EXPECTED)
async def test_every_command_in_the_instructions_works(skill, local, tmp_path):  # noqa: F811
    sandbox = await started(local)
    await sandbox.run("touch here")
    (workspace,) = (path.parent for path in tmp_path.rglob("here"))
    for name in {skill, "office-workflows"}:
        shutil.copytree(SKILLS / name, workspace / ".skills" / name, ignore=lambda *_: ["__pycache__"])
    (workspace / "sales.csv").write_text(SALES, "utf-8-sig", newline="")
    write_form(workspace / "form.pdf")
    Image.new("RGBA", (300, 100), (0, 0, 120, 90)).save(workspace / "signature.png")
    docx.Document().save(workspace / "report.docx")
    commands = re.findall(r"(?ms)^```sh\n(.*?)^```", (SKILLS / skill / "SKILL.md").read_text())

    said = await sandbox.output("".join(["set -e\n", *commands, "echo All done"]))

    assert said.rstrip().endswith("All done"), said
    assert [text for text in EXPECTED[skill] if text not in said] == []
    assert not [*workspace.rglob("__pycache__"), *workspace.rglob(".writing-*")]
    if skill == "xlsx":
        assert openpyxl.load_workbook(workspace / "budget2.xlsx", data_only=True)["Costs"]["D5"].value == 1844


def test_a_missing_library_gives_the_line_that_installs_it():
    script = SKILLS / "docx" / "scripts" / "word.py"

    done = subprocess.run([sys.executable, "-S", script, "read", "a"], env=clean_env(), capture_output=True)

    assert re.fullmatch(rb"python-docx is missing\. Run: python3 -m pip install python-docx\n", done.stderr)


def test_a_missing_program_gives_the_line_that_installs_it(office, monkeypatch, tmp_path):
    (tmp_path / "a.docx").touch()
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "apt-get install libreoffice-calc" in office.refusal("office", "convert", "a.docx", "a.pdf")


@pytest.mark.parametrize(
    "command",
    ["word read a.docx", "deck read a.pptx", "xlsx read a.xlsx", "pdf text a.pdf", "pdf fields a.pdf"],
)
def test_a_missing_or_damaged_file_is_named(office, tmp_path, command):
    name = command.split()[-1]
    assert office.refusal(*command.split()) == f"Error: {name}: No such file or directory."

    (tmp_path / name).write_text("Not a document")
    assert f"{name} is not a readable" in office.refusal(*command.split())
