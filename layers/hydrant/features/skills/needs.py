"""What a skill declares that it needs, and the one command that provides it in a sandbox."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from shlex import join, quote
from typing import Any

from hydrant.features.skills.format import Document, structured
from hydrant.features.skills.placing import FOLDER, folder_of
from hydrant.sandbox import programs

_HOSTS = ("hydrant", "openclaw", "clawdbot", "clawdis", "moltbot", "nanobot")
_NOTES = f"{FOLDER}/.ready"  # no skill's name starts with a dot
_MOST = 30
_WORD = re.compile(r"[\w@][\w@./+-]{0,99}", re.ASCII)
_PACKAGE = re.compile(r"[\w@][\w@./+:#,<>=!~^*\[\] -]{0,199}", re.ASCII)
_REQUIREMENT = re.compile(
    r"(?!python\b(?!-))[A-Za-z][\w.-]*(?:\[[\w,]+\])?(?: ?[<>=!~]=? ?[\w.*]+)*", re.ASCII
)
_PIP = "python3 -m pip install --disable-pip-version-check --no-input"
_NPM = "npm install --no-audit --no-fund"
# By an installer's kind: its key for the package, the program that it takes, and its command.
_INSTALLERS = {
    **dict.fromkeys(("uv", "pip", "pipx"), ("package", "pip", _PIP)),
    **dict.fromkeys(("node", "npm"), ("package", "npm", f"{_NPM} --global --prefix /workspace/.local")),
    "go": ("module", "go", "GOBIN=/workspace/.local/bin go install"),
}
_MANIFESTS = {
    **{
        path: ("pip", f"{_PIP} --requirement {path}")
        for path in ("requirements.txt", "scripts/requirements.txt")
    },
    "package.json": ("npm", f"{_NPM} --omit=dev --no-package-lock"),
    # Node looks upwards, so the packages of both lie in one place.
    "scripts/package.json": (
        "npm",
        f"{_NPM} --omit=dev --no-package-lock --no-save --install-links --prefix . ./scripts",
    ),
}


@dataclass(frozen=True)
class Needs:
    skill: str
    steps: tuple[str, ...]  # commands that install packages
    programs: Mapping[tuple[str, ...], str]  # any one of these must be there, or else this is said
    notes: tuple[str, ...]
    digest: str

    def __bool__(self) -> bool:
        return bool(self.steps or self.programs)

    @property
    def mark(self) -> str:
        """A file that says that this workspace has all of it."""
        return f"{_NOTES}/{self.skill}.{self.digest}"

    @property
    def log(self) -> str:
        return f"/workspace/{_NOTES}/{self.skill}.log"

    @property
    def wants_full(self) -> bool:
        return programs.needs_full(";".join(each[0] for each in self.programs))

    @property
    def command(self) -> str:
        """It prints a line for each missing program, and fails if a package could not be installed."""
        mark = f"/workspace/{self.mark}"
        lines = [
            f"mkdir -p /workspace/{_NOTES} && cd {folder_of(self.skill)} || exit 1",
            "failed=0 missing=0",
        ]
        if self.steps:
            steps = "\n".join(f"{step} || failed=1" for step in self.steps)
            lines += [
                f"[ -e {mark}.packages ] || {{\n{steps}\n}} >{self.log} 2>&1",
                f"[ $failed = 1 ] || touch {mark}.packages",
            ]
        for names, advice in self.programs.items():
            lines.append(f"{_has(*names)} || {{ echo {quote(advice)}; missing=1; }}")
        return "\n".join([*lines, f"[ $failed$missing != 00 ] || touch {mark}", "exit $failed"])

    def report(self, code: int, output: str) -> list[str]:
        """Only the skill's own words, since what an installer prints is outside content."""
        failure = [f"Its packages could not be installed. {self.log} says why."] if code else []
        return [*failure, *(advice for advice in self.programs.values() if advice in output)]


def of(skill: str, document: Document, files: Mapping[str, bytes]) -> Needs:
    metadata = _mapping(structured(document, "metadata"))
    declared = next((_mapping(metadata[host]) for host in _HOSTS if host in metadata), metadata)
    requires = _mapping(declared.get("requires"))
    entries = declared.get("install")
    installers = [
        each
        for each in map(_mapping, entries[:_MOST] if isinstance(entries, list) else ())
        if isinstance(each.get("kind"), str) and _suits_linux(each)
    ]
    manifests = [path for path in _MANIFESTS if path in files]
    steps = [_MANIFESTS[path] for path in manifests]
    if listed := _requirements(structured(document, "dependencies")):
        steps.append(("pip", f"{_PIP} {join(listed)}"))
    steps += _steps(installers)
    wanted: list[tuple[str, ...]] = [(name,) for name in _words(requires.get("bins"))]
    wanted += [names for names in (tuple(_words(requires.get("anyBins"))),) if names]
    advice = {names: _advice(names, installers) for names in wanted}
    # A sandbox's pip may be only a module, and its failure is in the log.
    advice |= {(tool,): _advice((tool,), []) for tool, _ in steps if tool == "npm"}
    notes = [] if _suits_linux(declared) else ["It was written for another system than the sandbox's Linux."]
    if variables := _words(requires.get("env")):
        notes.append(f"It needs {', '.join(variables)}: name them as shell's secrets. An owner sets them.")
    commands = tuple(command for _, command in steps)
    digest = sha256(repr((commands, wanted, [files[path] for path in manifests])).encode()).hexdigest()[:12]
    return Needs(skill, commands, advice, tuple(notes), digest)


def _steps(installers: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    """Several may offer one program, so each runs only while that is missing."""
    for each in installers:
        key, tool, command = _INSTALLERS.get(each["kind"], ("", "", ""))
        if command and isinstance(package := each.get(key), str) and _PACKAGE.fullmatch(package):
            provided = " && ".join(map(_has, _words(each.get("bins"))))
            needless = [provided] * bool(provided) + [f"! {_has(tool)}"] * (tool == "go")
            yield tool, " || ".join([*needless, f"{command} {quote(package)}"])


def _advice(names: tuple[str, ...], installers: list[dict[str, Any]]) -> str:
    offers = {
        each["kind"]: "".join(_words([each.get(key) for key in ("formula", "cask", "package", "module")])[:1])
        for each in installers
        if not (bins := _words(each.get("bins"))) or set(bins) & set(names)
    }
    how = programs.how_to_get(names[0], offers.get("apt", ""), offers.get("brew", ""))
    if not how and offers.get("go"):
        how = f"With Go, it is installed by: go install {offers['go']}"
    return f"{' or '.join(names)} is not installed. {how or 'The skill names no package for the sandbox.'}"


def _requirements(written: object) -> list[str]:
    """Of `dependencies: python>=3.8, pandas>=1.5`. Without that mention of Python they may be anything."""
    parts = written.split(",") if isinstance(written, str) else written if isinstance(written, list) else []
    names = [each.strip() for each in parts[:_MOST] if isinstance(each, str)]
    is_python = any(re.match(r"python3?\b(?!-)|[\w.-]+ ?[>=~]=", name) for name in names)
    return [name for name in names if is_python and _REQUIREMENT.fullmatch(name)]


def _has(*names: str) -> str:
    return " || ".join(f"command -v {name} >/dev/null" for name in names)


def _suits_linux(declared: Mapping[str, Any]) -> bool:
    return "linux" in (_words(declared.get("os")) or ["linux"])


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _words(value: object) -> list[str]:
    """Those that a shell takes as they are."""
    given = value if isinstance(value, list) else [value]
    return [each for each in given[:_MOST] if isinstance(each, str) and _WORD.fullmatch(each)]
