"""Runs LibreOffice, Poppler and the other programs."""

import math
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from commandline import Problem, replacing, warn

MAX_PAGES = 60
_SECONDS = 180
_ON_A_SHEET = 12
_PACKAGES = {
    "soffice": "libreoffice-calc libreoffice-impress libreoffice-writer",
    "pdftoppm": "poppler-utils",
    "pdfinfo": "poppler-utils",
    "pandoc": "pandoc",
    "fc-list": "fontconfig fonts-dejavu-core",
}
# Commas, double quotes, UTF-8. LibreOffice's own default is a legacy code page.
_FILTERS = {"csv": "csv:Text - txt - csv (StarCalc):44,34,76", "txt": "txt:Text (encoded):UTF8"}


def run(program: str, *arguments: str | Path, home: str | None = None) -> str:
    if not shutil.which(program):
        raise Problem(
            f"{program} is missing. The owner can install it on the machine that runs Hydrant: "
            f"sudo apt-get install {_PACKAGES[program]}"
        )
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | ({"HOME": home} if home else {}),
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Problem(f"{program} did not finish in {_SECONDS} seconds.") from None
    if done.returncode:
        raise Problem(f"{program} failed: {done.stderr.strip()[-500:]}")
    return done.stdout


@contextmanager
def converted(source: Path, kind: str) -> Iterator[Path]:
    """Each run has a profile of its own: a second LibreOffice on the same one would exit and do nothing."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(source, Path(folder, f"document{source.suffix}"))
        profile = f"-env:UserInstallation={Path(folder, 'profile').as_uri()}"
        task = ["--convert-to", _FILTERS.get(kind, kind), "--outdir", f"{folder}/out"]
        run("soffice", profile, "--headless", "--norestore", *task, copy, home=folder)
        if not (made := Path(folder, "out", f"document.{kind}")).exists():
            raise Problem(
                f"LibreOffice could not make a .{kind} of {source.name}. The file may be damaged, "
                "have a password, or be of a kind that does not convert to that."
            )
        yield made


def convert(source: Path, out: Path) -> None:
    """Convert with LibreOffice to the format that the new name ends in."""
    if source.suffix.lower() in (".csv", ".tsv"):
        raise Problem("LibreOffice would guess at a CSV's values. Use the xlsx skill's from-csv first.")
    if not out.suffix:
        raise Problem(f"{out} needs an ending such as .pdf.")
    with converted(source, out.suffix[1:].lower()) as made, replacing(out) as draft:
        shutil.copyfile(made, draft)


def page_numbers(written: str, count: int) -> list[int]:
    """From text such as `1-3,7,9-`. No text means all."""
    numbers: list[int] = []
    for part in written.split(",") if written else ["1-"]:
        if not (found := re.fullmatch(r"\s*(\d{1,9})(-(\d{0,9}))?\s*", part)):
            raise Problem(f"{written!r} is not a list of pages such as 1-3,7,9-.")
        first = int(found[1])
        last = int(found[3] or count) if found[2] else first
        if not 1 <= first <= last <= count:
            raise Problem(f"There is no page {part.strip()}: the pages are 1 to {count}.")
        numbers += range(first, last + 1)
    return numbers


def render(source: Path, folder: Path, *, pages: str = "", pixels: int = 1400) -> None:
    """Write page-N.png for each page, and sheet-N.png with twelve thumbnails each."""
    if not 100 <= pixels <= 5000:
        raise Problem("--pixels, the length of a page's longer side, must be from 100 to 5000.")
    if source.suffix.lower() != ".pdf":
        with converted(source, "pdf") as made:
            return render(made, folder, pages=pages, pixels=pixels)
    source = source.resolve()
    count = int(re.findall(r"(?m)^Pages: +(\d+)$", run("pdfinfo", source))[-1])
    numbers = page_numbers(pages, count)
    if len(numbers) > MAX_PAGES:
        warn(f"Only {MAX_PAGES} of {len(numbers)} pages are rendered. Name others with --pages.")
        numbers = numbers[:MAX_PAGES]
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        if re.fullmatch(r"(page|sheet)-\d+\.png", old.name):
            old.unlink()  # or a longer, earlier version's pages would pass for this one's
    for number in numbers:
        which = ["-f", str(number), "-l", str(number), "-singlefile", "-cropbox"]
        run("pdftoppm", "-png", *which, "-scale-to", str(pixels), source, folder.resolve() / f"page-{number}")
    print(f"Rendered {len(numbers)} of {count} pages as {folder}/page-N.png")
    for index, start in enumerate(range(0, len(numbers), _ON_A_SHEET), 1):
        _contact_sheet(folder, numbers[start : start + _ON_A_SHEET], folder / f"sheet-{index}.png")
    return None


def _contact_sheet(folder: Path, numbers: list[int], out: Path) -> None:
    from PIL import Image, ImageDraw

    columns, gap = min(3, math.ceil(math.sqrt(len(numbers)))), 26
    pictures = [Image.open(folder / f"page-{number}.png") for number in numbers]
    for picture in pictures:
        picture.thumbnail((1500 // columns, 1500 // columns))
    width, height = (max(picture.size[axis] for picture in pictures) + gap for axis in (0, 1))
    size = (columns * width + gap, math.ceil(len(numbers) / columns) * height + gap)
    sheet = Image.new("RGB", size, "#d5d9de")
    for index, (number, picture) in enumerate(zip(numbers, pictures, strict=True)):
        left, top = gap + index % columns * width, gap + index // columns * height
        sheet.paste(picture, (left, top))
        ImageDraw.Draw(sheet).text((left, top - 20), str(number), fill="black", font_size=16)
    with replacing(out) as draft:
        sheet.save(draft)
