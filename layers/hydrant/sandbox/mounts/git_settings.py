"""Git's settings often hold a token, yet git does not work without them. So commands get a cleaned copy."""

import re

NAMES = ("config", "config.worktree")
MAX_BYTES = 2**20

_PATH = re.compile(r"(?is).*\.git/(?:(?:modules|worktrees)/.+/)?config(?:\.worktree)?")
# SSH's user name is no secret, and it is all that such a URL holds.
_LOGIN = re.compile(rb'(?i)(?<!ssh)://[^/\s"]*@')
# With its continuation lines. It may follow its section's heading on one line.
_SECRET = re.compile(
    rb"(?im)(?:^|(?<=\]))[ \t#;]{0,60}[\w-]{0,60}(?:header|helper|token|pass|secret|key|auth(?!or)|proxy)"
    rb"[\w-]{0,60}[ \t]*=(?:.*\\\r?\n)*.*"
)


def is_git_settings(path: str) -> bool:
    return bool(_PATH.fullmatch(path))


def cleaned(settings: bytes) -> bytes:
    return _LOGIN.sub(b"://", _SECRET.sub(b"", settings))
