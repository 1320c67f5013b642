"""The runner and its programs, as one archive that Python can run."""

import io
import zipfile
from functools import cache
from pathlib import Path

import hydrant


def image_folder() -> Path:
    """A wheel carries a copy inside the package. A checkout has it at the top."""
    package = Path(hydrant.__file__).parent
    packaged = package / "backends" / "sandbox_image"
    return packaged if packaged.exists() else package.parents[1] / "sandbox_image"


@cache
def runner_source() -> bytes:
    """The same sources always give the same bytes."""
    folder = image_folder()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), "from runner.server import main\n\nmain()\n")
        for path in sorted(folder.glob("*/*.py")):
            archive.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), path.read_bytes())
    return packed.getvalue()
