"""What a grant covers: `tool:NAME`, `folder:/PATH`, `host:NAME` or `secret:NAME`."""

import posixpath
import re
from collections.abc import Collection

from hydrant.domain.errors import HydrantError

_SCOPE = re.compile(r"(?:tool|host|secret):[\w.-]{1,253}|folder:/[^\x00-\x1f]{0,1000}", re.ASCII)


def scope(text: str) -> str:
    """Checked, and in the one spelling under which scopes are compared."""
    kind, _, name = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if not _SCOPE.fullmatch(f"{kind}:{name}"):
        raise HydrantError(
            f"{text[:80]!r} is not a scope. Write tool:NAME, folder:/PATH, host:NAME or secret:NAME."
        )
    if kind == "folder":
        return f"folder:{posixpath.normpath('/' + name.lstrip('/'))}"
    return f"{kind}:{name.lower() if kind == 'host' else name}"


def covered(wanted: Collection[str], granted: Collection[str]) -> bool:
    """A call with no scope can only be approved by itself. A folder covers what is inside it."""
    folders = tuple(grant.rstrip("/") + "/" for grant in granted if grant.startswith("folder:"))
    return bool(wanted) and all(each in granted or each.startswith(folders) for each in wanted)
