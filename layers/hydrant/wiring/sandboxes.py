"""Builds the sandbox launchers."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hydrant.ports.sandboxes import Sandboxes

if TYPE_CHECKING:
    from hydrant.backends.aws.clients import Clients

_LAUNCHERS = ("bubblewrap", "docker", "podman", "host")


def local_sandboxes(home: Path, config: Path | None = None, launcher: str = "auto") -> Sandboxes:
    """`config` is the configuration file, which sandboxes must not see even if it is in a system folder."""
    from hydrant.backends.embedded.sandboxes import LocalSandboxes

    private = [config.parent, config, config.with_name(".env")] if config else []
    return LocalSandboxes(home, private, _LAUNCHERS if launcher == "auto" else [launcher])


def fargate_sandboxes(clients: "Clients", env: Mapping[str, str]) -> Sandboxes:
    from hydrant.backends.aws.sandboxes import FargateSandboxes, FargateSettings

    settings = msgspec.json.decode(env["HYDRANT_SANDBOX"], type=FargateSettings)
    return FargateSandboxes(clients, settings, env["HYDRANT_BUCKET"], env["HYDRANT_RELAY_ARN"])
