"""The names in a mount that get special care, in any letter case and at any depth."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache

# Never shown.
BLOCKED = (
    *(".ssh", ".aws", ".azure", ".gcloud", "gcloud", ".gnupg", ".kube", ".docker", ".hydrant"),
    *(".env*", "*.env", ".netrc", ".npmrc*", ".pypirc", ".pgpass", ".git-credentials", "credentials.json"),
    *(".gitconfig", ".hgrc", "hgrc"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.tfstate*"),
)
# Python's list of public authorities, without which nothing in a virtual environment can use TLS.
_HARMLESS = "cacert.pem"
# Programs on the host run what these say, without anybody starting or reviewing it.
SETTINGS = (
    *(".git", ".hg", ".githooks", ".husky", ".pre-commit-config.yaml"),
    *(".vscode", ".idea", ".devcontainer", ".envrc", ".npmrc", ".mcp.json", "hydrant.yaml"),
)
# The host runs these too, and no diff shows them.
PACKAGES = (".venv", "venv", "node_modules")
# What makes a folder a project, besides a .git.
BUILD_FILES = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "build.zig", "Makefile")
# Neither searched nor kept for /undo.
GENERATED = (".git", ".hg", ".svn", *PACKAGES, "__pycache__", ".*_cache", ".cache", ".tox", ".zig-cache")


@cache
def matcher(*patterns: str) -> Callable[[str], bool]:
    match = re.compile("|".join(translate(pattern.casefold()) for pattern in patterns) or "(?!)").match
    return lambda name: bool(match(folded := name.casefold())) and folded != _HARMLESS
