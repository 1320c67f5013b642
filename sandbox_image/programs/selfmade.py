"""Tries and runs self-made tools, each time in a new process. Needs only Python 3.9 or newer.

It reads a line `{"name", "code", "dependencies"}` with "tests" or "arguments", and answers with a line that
has "error", or else "description", "parameters" and "passed", or "text" and "images". What the code prints
goes to standard error.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import fcntl
import hashlib
import importlib.util
import inspect
import io
import json
import linecache
import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tool_signatures import Unfit, described, plain  # type: ignore[import-not-found]

MAX_TEXT = 1_000_000
MAX_IMAGES = 8
MAX_IMAGE_BYTES = 8_000_000  # of all together
_FRAMES = 4
_MOST_FAILURES = 5
_CODE, _TESTS = "<code>", "<tests>"
_PICTURES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF8", b"RIFF")


def _install(dependencies: list[str]) -> Path:
    """Each set has a folder of its own, so two tools may want two versions of one package."""
    wanted = json.dumps([sys.implementation.cache_tag, os.uname().machine, sorted(dependencies)])
    folder = Path(".local", "tools", hashlib.sha256(wanted.encode()).hexdigest()[:16]).absolute()
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    if importlib.util.find_spec("pip"):
        pip = [sys.executable, "-I", "-m", "pip"]
    elif program := shutil.which("pip3") or shutil.which("pip"):
        pip = [program, "--python", sys.executable]
    else:
        raise Unfit("This sandbox has no pip, so a tool can have no dependencies.")
    lock = os.open(folder.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # sub-agents share a workspace
    try:
        if not folder.is_dir():
            shutil.rmtree(partial := folder.with_name("partial"), ignore_errors=True)
            quiet = [
                "--quiet",
                "--no-input",
                "--no-cache-dir",
                "--disable-pip-version-check",
                "--retries",
                "1",
            ]
            command = [*pip, "install", *quiet, "--no-user", "--target", str(partial), "--", *dependencies]
            # From elsewhere, so that no name is taken for a file in the workspace.
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd="/")
            if done.returncode:
                raise Unfit(f"The dependencies could not be installed:\n{done.stderr.strip()[-1500:]}")
            partial.mkdir(exist_ok=True)
            partial.rename(folder)
    finally:
        os.close(lock)
    return folder


def _use(folder: Path) -> None:
    """After the standard library, and before the image's packages."""
    at = next((n for n, each in enumerate(sys.path) if each.endswith("-packages")), len(sys.path))
    sys.path.insert(at, str(folder))
    site.addsitedir(str(folder))
    os.environ["PATH"] += f":{folder}/bin"
    os.environ["PYTHONPATH"] = str(folder)


def _execute(source: str, name: str, module: types.ModuleType) -> None:
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec", dont_inherit=True), vars(module))


def _functions(module: types.ModuleType) -> dict[str, Callable[..., Any]]:
    found = {name: each for name, each in vars(module).items() if inspect.isfunction(inspect.unwrap(each))}
    return {name: each for name, each in found.items() if each.__module__ == module.__name__}


def _load(request: dict[str, Any]) -> tuple[types.ModuleType, Callable[..., Any]]:
    if request["dependencies"]:
        _use(_install(request["dependencies"]))
    module = sys.modules["tool"] = types.ModuleType("tool")
    _execute(request["code"], _CODE, module)
    functions, name = _functions(module), request["name"]
    public = [each for key, each in functions.items() if not key.startswith(("_", "test_"))]
    if name not in functions and len(public) != 1:
        raise Unfit(f"The code must define a function named {name}, at its top level.")
    return module, functions[name] if name in functions else public[0]


def _settled(value: Any) -> Any:
    return asyncio.run(value) if inspect.iscoroutine(value) else value


def _try(request: dict[str, Any]) -> dict[str, object]:
    module, function = _load(request)
    description, shape = described(function)
    _execute(request["tests"], _TESTS, module)
    tests = {n: each for n, each in _functions(module).items() if n.startswith("test_") and each != function}
    if any(isinstance(each, type) and each.__name__.startswith("Test") for each in vars(module).values()):
        raise Unfit("Tests are plain functions named test_…, with no parameters. Classes are not run.")
    failures = []
    for name, test in tests.items():
        try:
            _settled(test())
        except BaseException as error:  # noqa: BLE001 (pytest's own failures are no `Exception`)
            failures.append(f"{name} failed.\n{_traceback(error)}")
    if failures:
        raise Unfit(
            "\n\n".join([f"{len(failures)} of {len(tests)} tests failed.", *failures[:_MOST_FAILURES]])
        )
    return {"description": description, "parameters": json.dumps(shape.schema), "passed": len(tests)}


def _run(request: dict[str, Any]) -> dict[str, object]:
    _, function = _load(request)
    result = _settled(function(**described(function)[1].convert(request["arguments"])))
    result = list(result) if inspect.isgenerator(result) else result
    images: list[bytes] = []

    def held(value: Any) -> Any:
        if (picture := _picture(value)) is None:
            return plain(value)
        images.append(picture)
        return f"[Picture {len(images)}]"

    if _is_picture(result):
        result = held(result)
    try:
        text = result if isinstance(result, str) else json.dumps(result, default=held, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise Unfit(f"It ran, but a result must be text, JSON or pictures: {error}.") from None
    if len(text) > MAX_TEXT or len(images) > MAX_IMAGES or sum(map(len, images)) > MAX_IMAGE_BYTES:
        raise Unfit(
            f"It ran, but a result has at most {MAX_TEXT:,} characters, and {MAX_IMAGES} pictures of "
            f"{MAX_IMAGE_BYTES:,} bytes in all. A tool can write more to a file."
        )
    return {"text": "" if result is None else text, "images": [base64.b64encode(x).decode() for x in images]}


def _is_picture(value: Any) -> bool:
    if isinstance(value, bytes):
        return value.startswith(_PICTURES)
    return hasattr(value, "savefig") or isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _picture(value: Any) -> bytes | None:
    if not _is_picture(value):
        return None
    if isinstance(value, bytes):
        return value
    data = io.BytesIO()
    (value.savefig if hasattr(value, "savefig") else value.convert("RGBA").save)(data, format="png")
    return data.getvalue()


def _traceback(error: BaseException) -> str:
    """Only the author's own lines, and the last few of them."""
    own = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in (_CODE, _TESTS)]
    lines = [f"{x.filename} line {x.lineno}, in {x.name}: {(x.line or '')[:200]}" for x in own[-_FRAMES:]]
    lines.append("".join(traceback.format_exception_only(type(error), error)).strip()[:2000])
    if isinstance(error, ModuleNotFoundError):
        lines.append("A tool sees only the image's packages and those in its dependencies.")
    return "\n".join(lines)


def _answer(request: dict[str, Any]) -> dict[str, object]:
    try:
        return _run(request) if "arguments" in request else _try(request)
    except Unfit as error:
        return {"error": str(error)}
    except BaseException as error:  # noqa: BLE001 (whatever the code raises goes back to its author)
        return {"error": _traceback(error)}


def _serve(request: dict[str, Any], pipes: tuple[int, int]) -> str:
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace", dir="/tmp") as answer:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # until there is a child to end
        if not (child := os.fork()):
            try:
                os.setsid()
                signal.signal(signal.SIGINT, signal.default_int_handler)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
                for pipe in pipes:
                    os.close(pipe)
                own, found = os.getpid(), _answer(request)
                if os.getpid() == own:  # the code may have forked
                    json.dump(found, answer, ensure_ascii=False)
                    answer.flush()
            finally:
                os._exit(0)

        def end(*_: object) -> None:
            for kill in (os.killpg, os.kill):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    kill(child, signal.SIGKILL)

        signal.signal(signal.SIGINT, end)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        _, status = os.waitpid(child, 0)
        signal.signal(signal.SIGINT, lambda *_: None)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)  # what it left running
        answer.seek(0)
        code = os.waitstatus_to_exitcode(status)
        died = json.dumps({"error": f"Its process ended with no result (exit code {code})."})
        return died if code else answer.readline() or died


def main() -> None:
    # The code and its children get no input, and what they print is no answer.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    del sys.path[0]
    # This process started with a home of its own, so that nothing in the workspace was loaded into it.
    os.environ.update(HOME=str(Path.cwd()), TMPDIR="/tmp", MPLBACKEND="agg")
    os.environ["PATH"] += f":{Path.cwd()}/.local/bin"
    signal.signal(signal.SIGINT, lambda *_: None)
    for line in requests:
        print(_serve(json.loads(line), (requests.fileno(), answers.fileno())), file=answers, flush=True)


if __name__ == "__main__":
    main()
