"""Where a skill's files go in a workspace, and the ways in which its text refers to that place."""

import re
import shlex
from collections.abc import Mapping
from hashlib import sha256

from hydrant.features.skills.format import Document
from hydrant.sandbox.workspace.saved import SavedFiles

FOLDER = ".skills"
_OWN = re.compile(
    r"\{\{?(?:baseDir|skill_?dir)\}\}?|\$\{(?:CLAUDE_)?SKILL_DIR\}|\$(?:CLAUDE_)?SKILL_DIR\b", re.I
)
# Where other hosts keep a skill. The name follows.
_ELSEWHERE = (
    r"(?<![\w/.~-])(?:(?:~/|\$HOME/|\$\{HOME\}/|\./)?\.(?:claude|codex|agents|openclaw|clawdbot|nanobot)"
    r"(?:/workspace)?/|\$\{?(?:CODEX_HOME|CLAUDE_PLUGIN_ROOT)(?::-[^}\s]{1,40})?\}?/)?skills/"
)
_ARGUMENT = re.compile(r"\$ARGUMENTS(?:\[(\d{1,2})\]|\b)|\$(\d)\b")
_PROGRAMS = (b"#!", b"\x7fELF")


def folder_of(skill: str) -> str:
    return f"/workspace/{FOLDER}/{skill}"


def filled(document: Document, skill: str, arguments: str) -> str:
    folder = folder_of(skill)
    body = re.sub(rf"{_ELSEWHERE}{re.escape(skill)}(?![\w-])", folder, _OWN.sub(folder, document.body))
    try:
        words = shlex.split(arguments)
    except ValueError:
        words = arguments.split()
    # Elsewhere, $1 is a shell's or a price.
    is_numbered = "argument-hint:" in document.front

    def argument(found: re.Match[str]) -> str:
        if not (index := found[1] or found[2]):
            return arguments or found[0]
        return words[int(index)] if int(index) < len(words) and (found[1] or is_numbered) else found[0]

    return _ARGUMENT.sub(argument, body)


async def lay_out(files: SavedFiles, skill: str, wanted: Mapping[str, bytes]) -> None:
    """Make its folder hold these files and no others, whatever a command did to it. Equal files stay, and so
    do its Node packages. What is a program is told by its first bytes, as archives often lose the mode.
    """
    folder = f"{FOLDER}/{skill}"
    present = {
        each.path: each
        for each in await files.list(folder, None)
        if each.kind != "folder" and not each.path.startswith(f"{folder}/node_modules/")
    }
    paths = {f"{folder}/{name}": data for name, data in wanted.items()}
    programs = {path for path, data in paths.items() if data.startswith(_PROGRAMS)}
    if strays := [path for path, each in present.items() if path not in paths or each.kind != "file"]:
        await files.put_many(dict.fromkeys(strays))

    def is_right(path: str) -> bool:
        old = present.get(path)
        is_same = old and old.digest == sha256(paths[path]).hexdigest()
        return bool(old and is_same and (path not in programs or old.mode & 0o100))

    if stale := {path: data for path, data in paths.items() if not is_right(path)}:
        await files.put_many(stale, executable=programs)
