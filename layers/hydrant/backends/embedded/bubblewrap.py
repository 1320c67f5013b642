"""What a local sandbox can see and reach, as arguments for bubblewrap and slirp4netns."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hydrant.ports.sandboxes import CannotStart

ENVIRONMENT = {
    "HOME": "/workspace",
    "LANG": "C.UTF-8",
    "PATH": "/workspace/.local/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/run/hydrant/bin",
}

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
# Not all of /etc: it holds keys and passwords, and under a root user the sandbox could read every one.
_SETTINGS = (
    *("alternatives", "fonts", "ld.so.*", "localtime", "mime.types", "os-release", "java-*", "python3*"),
    *("hosts", "nsswitch.conf", "protocols", "services"),
    *("ca-certificates", "crypto-policies", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf"),
)
_RUNNER = "/run/hydrant/runner.pyz"


def find_bubblewrap() -> str:
    if program := shutil.which("bwrap"):
        return program
    raise CannotStart(
        "Commands run only in a sandbox, and this machine has none. On Linux, install bubblewrap: "
        "`sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
    )


def find_slirp() -> str | None:
    """The program that gives a sandbox a network of its own, if it can work here."""
    return shutil.which("slirp4netns") if os.access("/dev/net/tun", os.R_OK | os.W_OK) else None


def given_files(runner: bytes, own_network: bool) -> dict[str, bytes]:
    files = {
        _RUNNER: runner,
        "/etc/passwd": b"sandbox:x:1000:1000::/workspace:/bin/sh\n",
        "/etc/group": b"sandbox:x:1000:\n",
    }
    if own_network:
        files["/etc/resolv.conf"] = b"nameserver 10.0.2.3\n"  # slirp4netns passes it on to the host's
    return files


def sandbox_arguments(
    workspace: Path, private: Iterable[Path], files: dict[str, int], own_network: bool
) -> list[str]:
    """`files` gives a descriptor to read for each of `given_files`."""
    prefix = Path(sys.base_prefix).resolve()
    python = (prefix / "bin" / f"python3.{sys.version_info.minor}").resolve()
    # Only these parts of the interpreter's prefix, which may be a folder such as ~/.local.
    shown = [python, prefix / "lib", prefix / sys.platlibdir, *(Path("/", name) for name in _SYSTEM)]
    shown += [path for pattern in _SETTINGS for path in Path("/etc").glob(pattern)]
    return [
        *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
        *("--new-session", "--as-pid-1", "--hostname", "localhost"),
        *(() if own_network else ("--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf")),
        *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
        *_mounts(shown, private),
        *(word for path, source in files.items() for word in ("--ro-bind-data", str(source), path)),
        *("--symlink", str(python), "/run/hydrant/bin/python3"),
        *("--bind", str(workspace), "/workspace", "--chdir", "/workspace", "--remount-ro", "/"),
        *("--", str(python), "-I", "-S", _RUNNER),
    ]


def slirp_arguments(network: int, owner: int, ready: int, leave: int) -> list[str]:
    """Takes descriptors: two namespaces, a pipe to write to when ready, and one that closes at the end."""
    return [
        *("--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp"),
        *(f"--ready-fd={ready}", f"--exit-fd={leave}", f"--userns-path=/proc/self/fd/{owner}"),
        *("--netns-type=path", f"/proc/self/fd/{network}", "tap0"),
    ]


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
