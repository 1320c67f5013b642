"""What the enabled plug-ins add to the layer: their own files, and the packages that they need."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from hydrant.config.discovery import plugin_files
from hydrant.wiring.plugin_sources import BUNDLED
from hydrant.wiring.plugins import Plugin, package_of


@dataclass(frozen=True)
class Bundle:
    files: dict[str, Path] = field(default_factory=dict)  # by their path in the layer
    projects: list[Path] = field(default_factory=list)  # each is built into a wheel
    pins: list[str] = field(default_factory=list)  # installed without what they depend on
    requirements: list[str] = field(default_factory=list)


def bundle(plugins: Sequence[Plugin]) -> Bundle:
    made = Bundle()
    for plugin in plugins:
        made.requirements.extend(plugin.manifest.requirements)
        if path := plugin.source.path:
            for file in plugin_files(path) if path.is_dir() else [path]:
                made.files[f"{BUNDLED.name}/{file.relative_to(path.parent).as_posix()}"] = file
    entries = (plugin.source.entry for plugin in plugins)
    packages = {canonical(entry.dist.name): entry.dist for entry in entries if entry and entry.dist}
    for package in packages.values():
        _add_package(made, package)
    # These come from this machine, and an index may know other projects by their names.
    made.requirements[:] = (
        each for each in made.requirements if canonical(each) not in ("hydrant", *packages)
    )
    return made


def canonical(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", package_of(requirement)).lower()


def _add_package(made: Bundle, package: Distribution) -> None:
    made.requirements.extend(each for each in package.requires or () if not re.search(r"\bextra *==", each))
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        made.projects.append(Path(url2pathname(urlsplit(origin["url"]).path)))
    elif "-none-any" in (package.read_text("WHEEL") or ""):
        # Just what runs here, wherever it came from.
        for file in package.files or ():
            if not {"..", "bin", "__pycache__"} & {file.parts[0], file.parent.name}:
                made.files[file.as_posix()] = Path(str(package.locate_file(file)))
    else:
        made.pins.append(f"{package.name}=={package.version}")
