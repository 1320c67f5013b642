"""Stands in for the `docker` and `podman` commands. A container is bubblewrap with the real runner in it.

`install` puts it into a folder for PATH. That folder also takes its state, and `calls`, a line for each.
"""

import csv
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

SYSTEM = [word for top in ("usr", "bin", "lib", "lib64") for word in ("--ro-bind-try", f"/{top}", f"/{top}")]
PYTHON = Path(sys.base_prefix, "bin", "python3")


def install(folder, name):
    (folder / name).write_text(f'#!/bin/sh\nexec {PYTHON} -IS {__file__} {folder} "$@"\n')
    (folder / name).chmod(0o755)


def calls(folder, verb):
    every = map(json.loads, (folder / "calls").read_text().splitlines())
    return [words for words in every if words[0] == verb]


def enter(container, options, command):
    words = ["bwrap", "--unshare-all", "--as-pid-1", "--die-with-parent", *SYSTEM, "--proc", "/proc"]
    words += ["--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind", sys.base_prefix, sys.base_prefix]
    words += ["--bind", container, "/run/hydrant", *options, PYTHON, *command]
    os.execvpe("bwrap", words, {"PATH": os.defpath})


def run(state, words):
    at = words.index("--entrypoint=python3")
    options = []
    for name, _, value in (word.partition("=") for word in words[:at]):
        if name == "--name":
            (container := state / value).mkdir()
        elif name == "--mount":
            fields = dict(field.partition("=")[::2] for field in next(csv.reader([value])))
            options += ["--ro-bind" if "readonly" in fields else "--bind", fields["source"], fields["target"]]
        elif name == "--workdir":
            options += ["--chdir", value]
        elif name == "--env":
            options += ["--setenv", *value.split("=")]
    container.with_suffix(".pid").write_text(str(os.getpid()))
    enter(container, options, words[at + 2 :])


def main(state, *words):
    with (state / "calls").open("a") as log:
        print(json.dumps(words), file=log)
    if (broken := state / f"broken-{words[0]}").exists():
        sys.exit(broken.read_text())
    match words:
        case ["build", "--target", _, "--tag", tag, _] | ["pull", tag]:
            (state / tag.replace("/", "_")).touch()
        case ["image", "inspect", *_, tag]:
            sys.exit(not (state / tag.replace("/", "_")).exists())
        case ["run", *rest]:
            run(state, rest)
        case ["exec", "--interactive", name, "python3", *command]:
            enter(state / name, [], command)
        case ["rm", "--force", *_, name]:
            with suppress(FileNotFoundError, ProcessLookupError):
                os.kill(int((state / f"{name}.pid").read_text()), signal.SIGKILL)
                (state / f"{name}.pid").unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
