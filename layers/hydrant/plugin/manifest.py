"""What a plug-in says of itself."""

from dataclasses import dataclass

from hydrant.config.sections import Section

# Goes up when a plug-in that was written for the one before would no longer work.
INTERFACE = 1


@dataclass(frozen=True, kw_only=True)
class Manifest:
    name: str  # its key under `plugins` in hydrant.yaml
    version: str
    interface: int  # the one that it was written for, as a literal number
    summary: str = ""
    requirements: tuple[str, ...] = ()  # packages, as pip takes them
    settings: type[Section] = Section
