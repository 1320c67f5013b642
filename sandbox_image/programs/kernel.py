"""Runs cells of Python in one lasting namespace. Needs only Python 3.9 or newer.

It reads a line `{"code": …}` and answers with a line `{"failed": …, "images": [base64, …]}`. All text goes to
standard error, where the runner bounds it and keeps it even if this process is killed.
"""

from __future__ import annotations

import ast
import asyncio
import base64
import builtins
import contextlib
import importlib
import inspect
import io
import json
import linecache
import os
import signal
import site
import sys
import traceback
import types
import warnings
from pathlib import Path
from typing import Any

MAX_IMAGES = 8
MAX_IMAGE_BYTES = 10_000_000  # of all of one cell's
LONGEST_SIDE = 1568


class Kernel:
    def __init__(self) -> None:
        # A real module, so that pickle and dataclasses find what a cell defines.
        self._main = sys.modules["__main__"] = types.ModuleType("__main__")
        self._cells = 0
        self._images: list[bytes] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        vars(builtins)["display"] = self.display

    def run(self, code: str) -> dict[str, object]:
        self._cells += 1
        self._images, failed = [], False
        _find_new_packages()
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                self._evaluate(code)
                self._show_figures()
            finally:
                signal.signal(signal.SIGINT, lambda *_: None)
        except BaseException as error:  # noqa: BLE001 (whatever a cell raises, the namespace must live on)
            failed = not (isinstance(error, SystemExit) and not error.code)
            if failed:
                _print_traceback(error)
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close("all")
        return {"failed": failed, "images": [base64.b64encode(each).decode() for each in self._images]}

    def display(self, *values: Any) -> None:
        for value in values:
            if _is(value, "matplotlib.figure", "Figure"):
                self._show_figure(value)
            elif _is(value, "PIL.Image", "Image"):
                small = value.convert("RGBA" if "A" in value.mode or "transparency" in value.info else "RGB")
                small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
                small.save(data := io.BytesIO(), "PNG")
                self._add(data.getvalue(), f"image, {value.width}x{value.height}")
            elif value is not None:
                print(repr(value))

    def _evaluate(self, code: str) -> None:
        name = f"<cell {self._cells}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        tree = ast.parse(code, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        self._execute(tree, name, "exec")
        if isinstance(last, ast.Expr):
            self.display(self._execute(ast.Expression(last.value), name, "eval"))

    def _execute(self, tree: Any, name: str, mode: str) -> Any:
        compiled = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(compiled, vars(self._main))
        if not compiled.co_flags & inspect.CO_COROUTINE:
            return value
        self._loop = self._loop or asyncio.new_event_loop()
        task = self._loop.create_task(value)
        try:
            return self._loop.run_until_complete(task)
        finally:
            task.cancel()

    def _show_figures(self) -> None:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for number in pyplot.get_fignums():
                self._show_figure(pyplot.figure(number))

    def _show_figure(self, figure: Any) -> None:
        dpi = min(100, LONGEST_SIDE / max(figure.get_size_inches()))
        figure.savefig(data := io.BytesIO(), format="png", dpi=dpi, bbox_inches="tight")
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(figure)
        self._add(data.getvalue(), "figure")

    def _add(self, image: bytes, what: str) -> None:
        if len(self._images) >= MAX_IMAGES or sum(map(len, self._images)) + len(image) > MAX_IMAGE_BYTES:
            print(f"[Not shown, as one call has room for no more pictures: {what}]")
        else:
            self._images.append(image)
            print(f"[Picture {len(self._images)}: {what}]")


def _is(value: object, module: str, name: str) -> bool:
    """Without importing a library that the cell has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _find_new_packages() -> None:
    """The workspace's folder of packages may not have been there at the start."""
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    folder = Path.home() / ".local" / "lib" / version / "site-packages"
    if str(folder) not in sys.path and folder.is_dir():
        sys.path.insert(1, str(folder))
        site.addsitedir(str(folder))
    importlib.invalidate_caches()


def _print_traceback(error: BaseException) -> None:
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith("<cell "):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    os.write(2, text.encode(errors="backslashreplace"))  # a cell may have replaced sys.stderr


def main() -> None:
    # A cell and its children get no input, and cannot write into an answer.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[0], sys.argv = "", [""]
    os.environ.setdefault("MPLBACKEND", "agg")
    warnings.filterwarnings("ignore", ".*(is non-interactive|non-GUI backend)")  # from `plt.show()`
    signal.signal(signal.SIGINT, lambda *_: None)
    kernel, own = Kernel(), os.getpid()
    for line in requests:
        answer = kernel.run(json.loads(line)["code"])
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        if os.getpid() != own:  # the cell has forked
            os._exit(0)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
