"""Finds the data folder and the configuration file, and remembers which files the user trusts."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from hydrant.config.models import ModelConfig
from hydrant.config.personas import persona_files, with_personas
from hydrant.config.reader import Loaded, environment, read_config
from hydrant.config.schema import Config
from hydrant.config.sections import PLUGINS

FILE_NAME = "hydrant.yaml"

_FROM_KEY = {
    "ANTHROPIC_API_KEY": ModelConfig(provider="anthropic", model="claude-sonnet-5-6"),
    "OPENAI_API_KEY": ModelConfig(provider="openai", model="gpt-6.2-sol"),
    "GEMINI_API_KEY": ModelConfig(provider="google", model="gemini-3.8-flash"),
}


def home() -> Path:
    return Path(os.environ.get("HYDRANT_HOME") or "~/.hydrant").expanduser().absolute()


def discover(given: Path | None, ask_trust: Callable[[Path], bool]) -> Loaded:
    """`ask_trust` is asked about a file in the current folder, which any cloned repository could supply."""
    path = given or _locate(ask_trust)
    loaded = read_config(path.expanduser()) if path else _without_a_file()
    if not loaded.config.models:
        for variable, model in _FROM_KEY.items():
            if loaded.env.get(variable):
                return replace(loaded, config=msgspec.structs.replace(loaded.config, models={"main": model}))
    return loaded


def _without_a_file() -> Loaded:
    return Loaded(with_personas(Config(), home()), environment(home() / ".env"))


def trust(path: Path) -> None:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    mark = _mark(path)
    mark.parent.mkdir(exist_ok=True)
    mark.touch()


def _locate(ask_trust: Callable[[Path], bool]) -> Path | None:
    if named := os.environ.get("HYDRANT_CONFIG"):
        return Path(named)
    own, near = home() / FILE_NAME, Path.cwd() / FILE_NAME
    if near.is_file() and near.resolve() != own.resolve():
        if _mark(near).exists():
            return near
        if ask_trust(near):
            trust(near)
            return near
    return own if own.exists() else None


def plugin_files(folder: Path) -> list[Path]:
    """Without cached bytecode, which is never loaded from there."""
    return sorted(each for each in folder.rglob("*") if each.is_file() and each.parent.name != "__pycache__")


def _mark(path: Path) -> Path:
    """It also covers the .env beside the file, which can say where keys go, skills, personas and plug-ins."""
    mark = hashlib.sha256(os.fsencode(path.resolve()))
    skills = sorted(path.parent.glob("skills/*/*.[Mm][Dd]"))
    for part in filter(Path.is_file, (path, path.with_name(".env"), *skills, *persona_files(path.parent))):
        with part.open("rb") as file:
            mark.update(hashlib.file_digest(file, "sha256").digest())
    for part in plugin_files(path.resolve().parent / PLUGINS):
        mark.update(os.fsencode(part) + hashlib.sha256(part.read_bytes()).digest())
    return home() / "trusted" / mark.hexdigest()
