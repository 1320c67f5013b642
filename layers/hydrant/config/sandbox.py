"""Sandboxes, mounts and the quality gate."""

from typing import Annotated, Literal

from msgspec import Meta

from hydrant.config.sections import (
    Name,
    Positive,
    Section,
    like,
)

Processors = Annotated[float, Meta(ge=0.25, le=64)]
Memory = Annotated[float, Meta(ge=0.25, le=120)]  # gigabytes, as is the disk
Disk = Annotated[int, Meta(gt=0, le=200)]
Processes = Annotated[int, Meta(ge=64, le=100_000)]
Image = Annotated[str, like(r"[a-z0-9][A-Za-z0-9_./:@-]{0,254}", "base, full or the name of an image")]
Network = Literal["internet", "none", "host"]


class AgentSandbox(Section, frozen=True):
    """What an agent sets differently from the `sandbox` section."""

    command_seconds: Positive | None = None
    idle_seconds: Positive | None = None
    cpu: Processors | None = None
    memory: Memory | None = None
    disk: Disk | None = None
    processes: Processes | None = None
    image: Image | None = None
    network: Network | None = None


PROJECT_MOUNT = "project"
# No wildcard, variable or dots in a prefix, as it enters an IAM policy.
S3_PREFIX = r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/(?!\.\.?(/|$))[\w!'()=+,@ .-]+)*/?"


class MountConfig(Section, frozen=True):
    source: Annotated[str, like(rf"~?/[^\x00-\x1f]*|{S3_PREFIX}", "/PATH, ~/PATH or s3://BUCKET/PREFIX")]
    write: bool = False


class SandboxConfig(Section, frozen=True):
    command_seconds: Positive = 600
    idle_seconds: Positive = 600
    cpu: Processors | None = None
    memory: Memory = 2
    disk: Disk = 20
    processes: Processes = 1024
    image: Image = "base"
    network: Network = "internet"
    launcher: Literal["auto", "bubblewrap", "docker", "podman", "host"] = "auto"
    quota_mb: Annotated[int, Meta(gt=0, le=4000)] = 2000  # of a workspace; S3 takes 5 GB in one POST
    at_once: Positive = 16  # sandboxes on your machine
    total_cpu: Annotated[float, Meta(gt=0)] = 6  # of all sandboxes on AWS: a new account's quota


class CheckConfig(Section, frozen=True):
    gate: bool = True
    commands: dict[Name, Annotated[str, Meta(min_length=1)]] = {}  # by step; they replace what is detected
