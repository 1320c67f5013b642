"""What a tool is made of. To the worker it is only text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Self

from hydrant.domain.errors import ToolError
from hydrant.domain.records import Record
from hydrant.domain.redaction import holds_secret

MAX_BYTES = 50_000  # of the code and the tests together
MAX_DEPENDENCIES = 20
# Two underscores in a row are kept for the tools of MCP servers.
NAME = re.compile(r"(?=.{2,64}\Z)[a-z][a-z0-9]*(?:_[a-z0-9]+)*")

_PACKAGE = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_VERSION = r"(?:==|~=|!=|<=?|>=?) *[0-9][0-9A-Za-z.*+!]*"
_REQUIREMENT = re.compile(
    rf"{_PACKAGE}(?:\[{_PACKAGE}(?:,{_PACKAGE})*\])? *(?:{_VERSION}(?: *, *{_VERSION})*)?"
)
# pip takes a name with such an ending for a file.
_ARCHIVE = re.compile(r"(?i)\.(?:whl|zip|tar|t[gbxl]z|gz|bz2|xz|lz|lzma)(?:\[|$)")
_LONGEST_REQUIREMENT = 100


class Source(Record, frozen=True):
    name: str
    code: str
    dependencies: tuple[str, ...] = ()
    tests: str = ""

    @classmethod
    def of(cls, name: str, code: str, dependencies: Sequence[str] | None, tests: str) -> Self:
        if not NAME.fullmatch(name):
            raise ToolError(
                "A tool's name is 2 to 64 lower-case letters and digits, in words that single underscores "
                "join, such as word_count."
            )
        if len(code.encode()) + len(tests.encode()) > MAX_BYTES:
            raise ToolError(f"The code and the tests can have at most {MAX_BYTES:,} bytes together.")
        if len(dependencies := dependencies or ()) > MAX_DEPENDENCIES:
            raise ToolError(f"A tool can have at most {MAX_DEPENDENCIES} dependencies.")
        wanted = tuple(sorted(set(map(_requirement, dependencies))))
        source = cls(name, _legible(code, "code"), wanted, _legible(tests, "tests"))
        if any(map(holds_secret, source.parts.values())):
            raise ToolError("This holds the value of a secret, which a tool may not. Take it out.")
        return source

    @property
    def parts(self) -> dict[str, str]:
        parts = {"Dependencies": "\n".join(self.dependencies), "Code": self.code, "Tests": self.tests}
        return {title: text for title, text in parts.items() if text}

    @property
    def text(self) -> str:
        """All of it. The margin keeps a line of code from passing for one of ours."""
        return "\n\n".join(
            "\n".join([f"{title}:", *(f"| {line}".rstrip() for line in text.split("\n"))])
            for title, text in self.parts.items()
        )


def _requirement(given: str) -> str:
    text = given.strip()
    if len(text) > _LONGEST_REQUIREMENT or not _REQUIREMENT.fullmatch(text) or _ARCHIVE.search(text):
        raise ToolError(
            f"The dependency {given[:_LONGEST_REQUIREMENT]!r} is not a package's name with an optional "
            "version, such as pandas==2.2.3. Addresses, files and options are not taken."
        )
    return text.replace(" ", "")


def _legible(given: str, what: str) -> str:
    """An owner must be able to see every character that will run."""
    text = given.replace("\r\n", "\n").rstrip(" \t\n")
    for found in re.finditer(r"[^ -~\n\t]", text):
        if unicodedata.category(found[0]) in ("Cc", "Cf", "Co", "Zl", "Zp"):
            line = text.count("\n", 0, found.start()) + 1
            raise ToolError(
                f"Line {line} of the {what} has an invisible character. Remove it, or in a string write it "
                f"as the escape {ascii(found[0])[1:-1]}."
            )
    return text
