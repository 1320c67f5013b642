"""Long output, missing programs, and packages that a command installs."""

import re
import sys

import pytest

from hydrant.sandbox import programs
from tests.support.computer import Computer

WHEEL = """
import zipfile
with zipfile.ZipFile("{0}-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("{0}.py", "def main(): print('{0} works')")
    wheel.writestr("{0}-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: {0}\\nVersion: 1\\n")
    wheel.writestr("{0}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
    wheel.writestr("{0}-1.dist-info/entry_points.txt", "[console_scripts]\\n{0} = {0}:main\\n")
    wheel.writestr("{0}-1.dist-info/RECORD", "")
"""


@pytest.fixture
async def computer(tmp_path):
    async with Computer(tmp_path, sandbox={"network": "none"}) as computer:
        yield computer


async def test_long_output_is_whole_in_the_file_that_the_result_names(computer):
    told = await computer.shell("seq 30000")
    assert told.startswith("1\n2\n") and told.endswith("\n30000")
    path = re.search(r"All of it is in (\S+)\]", told)[1]
    assert await computer.shell(f"seq 30000 | cmp - {path} && echo same") == "same"
    assert "15000" in await computer.use("read_file", path=path, offset=15_000, limit=1)


async def test_files_of_output_are_bounded_in_size_and_number(computer):
    await computer.shell("mkdir .outputs; for n in $(seq 10 40); do touch .outputs/000000$n.txt; done")
    assert "The first 32,000,000 bytes are in" in await computer.shell("yes | head -c 40000000")
    assert await computer.shell("cat .outputs/* | wc -c; ls .outputs | wc -l") == "32000000\n20"


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        ("cd out && /usr/bin/soffice --convert-to pdf a.docx", True),
        ("timeout 60 pandoc a.md", True),
        ("bash -c 'zig build'", True),
        ("python3 /workspace/.skills/pptx/scripts/thumbnails.py", True),
        ("python3 - <<END\nimport os, openpyxl\nEND", True),
        ("python3 -c 'import numpy, matplotlib'", False),
        ("grep pandoc notes.txt", False),
        ("echo 'install soffice'; ls docx", False),
    ],
)
def test_a_line_shows_whether_it_needs_the_full_image(command, needed):
    assert programs.needs_full(command) is needed


async def test_a_missing_program_comes_with_the_line_that_installs_it(computer, monkeypatch):
    assert "sudo apt install poppler-utils]" in await computer.shell("PATH=/none; pdftotext a.pdf")
    assert "install" not in await computer.shell("unheard_of")
    code = "import subprocess; subprocess.run(['rg'], env={'PATH': '/none'})"
    assert "sudo apt install ripgrep]" in await computer.python(code)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "brew install --cask libreoffice]" in await computer.shell("PATH=/none; soffice")


async def test_what_pip_and_npm_install_lands_in_the_workspace_and_works(computer):
    await computer.python(WHEEL.format("alpha"))
    assert (await computer.shell("pip install -q --no-index alpha-1*.whl && alpha")).endswith("alpha works")
    assert await computer.python("import alpha; alpha.__file__[:18]") == "'/workspace/.local/'"
    # What uv looks for on the PATH: an interpreter in a virtual environment.
    prefix = ": uv pip; python -c 'import sys, alpha, pip; print(sys.prefix)'"
    assert await computer.shell(prefix) == "/workspace/.local"
    package = '{"name": "beta", "version": "1.0.0", "bin": "run.sh"}'
    await computer.shell(f"mkdir b; echo '{package}' > b/package.json; echo '#!/bin/sh' > b/run.sh")
    found = await computer.shell("npm i -g --offline --no-audit --silent ./b && command -v beta")
    assert found.splitlines()[0] == "/workspace/.local/bin/beta"
