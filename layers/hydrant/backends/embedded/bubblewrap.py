"""What a local sandbox can see and reach, as arguments for bubblewrap and slirp4netns."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from hydrant.backends.embedded.launchers import processes
from hydrant.ports.mounts import Bind
from hydrant.ports.sandboxes import CannotStart, Shape

ENVIRONMENT = {
    "HOME": "/workspace",
    "LANG": "C.UTF-8",
    # Debian's pip refuses even a user's own packages. The system is read-only here, so none can break it.
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PATH": "/workspace/.local/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/run/hydrant/bin",
}

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
# Not all of /etc: it holds keys and passwords, and under a root user the sandbox could read every one.
_SETTINGS = (
    *("alternatives", "fonts", "ld.so.*", "localtime", "mime.types", "os-release", "java-*", "python3*"),
    *("libreoffice", "chromium", "chromium.d", "papersize", "timezone", "ImageMagick-*", "matplotlibrc"),
    *("hosts", "nsswitch.conf", "protocols", "services"),
    *("ca-certificates", "crypto-policies", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf"),
)
# What is looked for on the user's PATH, in case it is installed outside the system's folders.
_APPLICATIONS = ("chromium", "google-chrome", "soffice", "libreoffice")
_PROGRAMS = ("node", "npm", "npx", "git", "gh", "rg", "uv", "uvx", "ruff", "pandoc", "zig", *_APPLICATIONS)
RUNNER = "/run/hydrant/runner.pyz"


def find_bubblewrap() -> str:
    if program := shutil.which("bwrap"):
        return program
    raise CannotStart(
        "bubblewrap is missing. On Linux, install it with "
        "`sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
    )


def find_slirp() -> str | None:
    """The program that gives a sandbox a network of its own, if it can work here."""
    return shutil.which("slirp4netns") if os.access("/dev/net/tun", os.R_OK | os.W_OK) else None


def given_files(runner: bytes, own_network: bool) -> dict[str, bytes]:
    files = {
        RUNNER: runner,
        "/etc/passwd": b"sandbox:x:1000:1000::/workspace:/bin/sh\n",
        "/etc/group": b"sandbox:x:1000:\n",
    }
    if own_network:
        files["/etc/resolv.conf"] = b"nameserver 10.0.2.3\n"  # slirp4netns passes it on to the host's
    return files


def python() -> Path:
    return (Path(sys.base_prefix).resolve() / "bin" / f"python3.{sys.version_info.minor}").resolve()


def sandbox_arguments(
    workspace: Path, private: Iterable[Path], files: dict[str, int], shape: Shape
) -> list[str]:
    """All up to the command. `files` gives a descriptor to read for each of `given_files`."""
    prefix = Path(sys.base_prefix).resolve()
    programs = dict(_programs_elsewhere())
    # Only these parts of the interpreter's prefix, which may be a folder such as ~/.local.
    shown = [python(), prefix / "lib", prefix / sys.platlibdir, *(Path("/", name) for name in _SYSTEM)]
    shown += [path for pattern in _SETTINGS for path in Path("/etc").glob(pattern)]
    shown += [_installation(path) for path in programs.values()]
    links = programs | {"python3": python()}
    shared = ("--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf")
    return [
        *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
        *("--new-session", "--as-pid-1", "--hostname", "localhost"),
        *(shared if shape.network == "host" else ()),
        *("--proc", "/proc", "--dev", "/dev"),
        *_in_memory("/tmp", shape.memory / 2),
        *_in_memory("/dev/shm", shape.memory / 4),
        *_mounts(shown, private),
        *(word for path, source in files.items() for word in ("--ro-bind-data", str(source), path)),
        *(
            word
            for name, path in links.items()
            for word in ("--symlink", str(path), f"/run/hydrant/bin/{name}")
        ),
        *("--bind", str(workspace), "/workspace", "--chdir", "/workspace"),
        *(word for bind in shape.mounts for word in _bound(bind)),
        *("--remount-ro", "/dev", "--remount-ro", "/"),
    ]


def slirp_arguments(network: int, owner: int, ready: int, leave: int) -> list[str]:
    """Takes descriptors: two namespaces, a pipe to write to when ready, and one that closes at the end."""
    return [
        *("--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp"),
        *(f"--ready-fd={ready}", f"--exit-fd={leave}", f"--userns-path=/proc/self/fd/{owner}"),
        *("--netns-type=path", f"/proc/self/fd/{network}", "tap0"),
    ]


def _bound(bind: Bind) -> Iterator[str]:
    yield from ("--bind" if bind.writable else "--ro-bind", bind.source, bind.target)
    for path in bind.read_only:
        yield from ("--ro-bind", f"{bind.source}/{path}", f"{bind.target}/{path}")
    for path, cover in bind.covers():
        yield from ("--ro-bind", cover, f"{bind.target}/{path}")
    for path in bind.hidden_folders:
        yield from ("--tmpfs", f"{bind.target}/{path}", "--remount-ro", f"{bind.target}/{path}")


def _in_memory(path: str, gigabytes: float) -> list[str]:
    return [*(("--size", str(int(gigabytes * 2**30))) if _takes_sizes() else ()), "--tmpfs", path]


@cache
def _takes_sizes() -> bool:
    """Since version 0.7."""
    return "--size" in (processes.ask([find_bubblewrap(), "--help"]) or "")


def _programs_elsewhere() -> Iterator[tuple[str, Path]]:
    for name in _PROGRAMS:
        path = Path(shutil.which(name) or "/usr").resolve()
        # A link of that name to anything else would show what it was never meant to.
        known = path.name in (*_PROGRAMS, "npm-cli.js", "npx-cli.js")
        if known and not path.is_relative_to("/usr"):
            yield name, path


def _installation(program: Path) -> Path:
    """As little as it needs: the folder of a lone program may be ~/.local/bin."""
    if program.name in _APPLICATIONS and program.is_relative_to("/opt"):
        return Path(*program.parts[:3])
    if program.match("node_modules/npm/bin/*"):
        return program.parents[1]
    return program.parent if program.name == "zig" and (program.parent / "lib/std").is_dir() else program


def _mounts(shown: Iterable[Path], private: Iterable[Path]) -> Iterator[str]:
    """Show paths read-only, and cover whatever is private within them."""
    sources = {path: path.resolve() for path in shown if path.exists()}
    mounts = {path: ["--ro-bind", str(path)] for path in sources}
    for hidden in (path.resolve() for path in private if path.exists()):
        # With a merged /usr, one folder appears both under /lib and under /usr/lib.
        for path, source in sources.items():
            if source in hidden.parents:
                cover = ["--tmpfs"] if hidden.is_dir() else ["--ro-bind", os.devnull]
                mounts[path / hidden.relative_to(source)] = cover
    for path in sorted(mounts):  # parents first
        yield from (*mounts[path], str(path))
