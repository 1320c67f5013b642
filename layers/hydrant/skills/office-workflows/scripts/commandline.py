"""Runs a function as a command: its parameters are the arguments, and what goes wrong is one plain line."""

import argparse
import importlib
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
from zipfile import BadZipFile, ZipFile

MAX_UNPACKED_BYTES = 500_000_000
_PACKAGES = {"docx": "python-docx", "pptx": "python-pptx", "PIL": "pillow"}


class Problem(Exception):
    """Something that whoever gave the command can put right."""


def main(commands: Mapping[str, Sequence[str]]) -> None:
    """`commands` lists functions by module. Only the module that is asked for is imported."""
    homes = {name.replace("_", "-"): (module, name) for module, names in commands.items() for name in names}
    if len(sys.argv) < 2 or sys.argv[1] not in homes:
        sys.exit(f"Give one of these commands, with --help for its arguments: {', '.join(homes)}.")
    module, name = homes[sys.argv[1]]
    try:
        _call(getattr(importlib.import_module(module), name))
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        package = _PACKAGES.get(library, library)
        sys.exit(f"{package} is missing. Run: python3 -m pip install {package}")
    except Problem as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        os._exit(0)  # `head` has seen enough, and flushing at exit would complain
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")


def _call(function: Callable[..., None]) -> None:
    parser = argparse.ArgumentParser(f"{Path(sys.argv[0]).name} {sys.argv[1]}", description=function.__doc__)
    _declare(parser, function)
    _invoke(function, vars(parser.parse_args(sys.argv[2:])))


def _invoke(function: Callable[..., object], given: dict[str, Any]) -> object:
    kinds = {name: each.annotation for name, each in inspect.signature(function).parameters.items()}
    return function(**{name: given[name] if name in given else _invoke(kinds[name], given) for name in kinds})


def _declare(parser: argparse.ArgumentParser, function: Callable[..., object]) -> None:
    """A parameter that is a dataclass stands for its fields."""
    for name, parameter in inspect.signature(function).parameters.items():
        kind, inner = parameter.annotation, get_args(parameter.annotation)
        if isinstance(kind, type) and is_dataclass(kind):
            _declare(parser, kind)
            continue
        how: dict[str, Any]
        if kind is bool:
            how = {"action": "store_true"}
        elif get_origin(kind) is Literal:
            how = {"choices": [choice for choice in inner if choice]}
        else:
            how = {"type": inner[0] if inner else kind, "nargs": "+" if get_origin(kind) is list else None}
        if parameter.kind is parameter.KEYWORD_ONLY:
            parser.add_argument("--" + name.replace("_", "-"), default=parameter.default, **how)
        else:
            parser.add_argument(name, **how)


def warn(text: str) -> None:
    print(f"Note: {text}", file=sys.stderr)


@contextmanager
def replacing(path: Path, *suffixes: str) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` only if all went well."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise Problem(f"The name {path.name} must end in {' or '.join(suffixes)}.")
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    print(f"Wrote {path}")


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """Around the call with which a library loads an Office file. Each has its own ways to fail."""
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Problem(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB.")
        yield
    except (BadZipFile, KeyError, ValueError, TypeError, SyntaxError):
        raise Problem(
            f"{path} is not a readable .{kind} file. It may be damaged or have a password. "
            f"If it is in another format, `office.py convert` makes a .{kind} of it."
        ) from None
