"""What is mounted for a request: what it or its agent asks for, as far as the allowlist permits."""

import posixpath
from dataclasses import dataclass

from hydrant.agent.context import Services
from hydrant.config import personas
from hydrant.config.allowlist import Allowlist, Permit, is_within
from hydrant.config.sandbox import PROJECT_MOUNT
from hydrant.config.schema import Config
from hydrant.config.sections import PLUGINS
from hydrant.domain.inbox import Request, Rights
from hydrant.domain.sessions import agent_of
from hydrant.ports.mounts import Mounts, Unmountable
from hydrant.sandbox.mounts.git_settings import is_git_settings
from hydrant.sandbox.mounts.names import BLOCKED, PACKAGES, SETTINGS, matcher

SKILLS = "skills"
# Beside the configuration, these hold text that the model is told to follow, or code that the worker runs.
TRUSTED = (SKILLS, PLUGINS, personas.FOLDER, *map(str.casefold, personas.FILES))


@dataclass(frozen=True)
class Mount:
    name: str
    source: str
    writable: bool
    blocked: tuple[str, ...]  # patterns of names
    guarded: tuple[str, ...]  # those that stay read-only
    holds_config: bool = False

    @property
    def target(self) -> str:
        return f"/mnt/{self.name}"

    def hides(self, path: str) -> bool:
        return any(map(matcher(*self.blocked), path.split("/"))) or self.is_git_settings(path)

    def is_git_settings(self, path: str) -> bool:
        return is_git_settings(f"{self.source}/{path}")

    def guards(self, path: str) -> bool:
        parts = path.split("/")
        return any(map(matcher(*self.guarded), parts)) or (
            self.holds_config and parts[0].casefold() in TRUSTED
        )

    def is_approved(self, request: Request) -> bool:
        """Mounting a project read-write approved the changes that its owner asks for."""
        return self.name == PROJECT_MOUNT and not getattr(request, "swayed", False)


def mounted(services: Services, session: str, request: Request) -> list[Mount]:
    found = judged(services.config, services.backend.mounts, agent_of(session), request.rights)
    return [mount for mount in found.values() if isinstance(mount, Mount)]


def judged(config: Config, places: Mounts, agent: str, rights: Rights) -> dict[str, Mount | Unmountable]:
    """By name. With nothing asked for, nothing is read."""
    wanted = config.agents[agent].mounts if agent in config.agents else {}
    asked = {name: (each.source, each.write) for name, each in wanted.items()}
    if rights.project:
        asked[PROJECT_MOUNT] = rights.project, rights.project_writable
    allowlist = places.allowlist() if asked else Allowlist()
    found: dict[str, Mount | Unmountable] = {}
    for name, (source, write) in asked.items():
        try:
            found[name] = _mount(places, allowlist, name, safe_source(places, source), write)
        except Unmountable as error:
            found[name] = error
    return found


def safe_source(places: Mounts, source: str) -> str:
    """Its true name. Raises `Unmountable` for what no allowlist can permit."""
    real = places.locate(source)
    # A file system may ignore letter case.
    path, (home, config) = real.casefold(), map(str.casefold, places.own_paths)
    if real == "/" or any(is_within(path, each) for each in ("/proc", "/sys", "/dev")):
        raise Unmountable("it opens the whole machine")
    if home and (is_within(home, path) or is_within(path, home)):
        raise Unmountable("it holds Hydrant's own data")
    if config and is_within(config, path) and posixpath.dirname(config) != path:
        raise Unmountable("it holds the folder of Hydrant's configuration")
    if blocked := next(filter(matcher(*BLOCKED, *places.allowlist().blocked), real.split("/")), None):
        raise Unmountable(f"{blocked} is a blocked name")
    return real


def _mount(places: Mounts, allowlist: Allowlist, name: str, source: str, write: bool) -> Mount:
    permit = allowlist.permit_for(source)
    if name == PROJECT_MOUNT:
        answer = allowlist.projects.get(source, "no")
        permit = None if answer == "no" else Permit(answer == "rw", bool(permit and permit.unguarded))
    if permit is None:
        raise Unmountable("the allowlist does not permit it (see `hydrant mounts`)")
    folder, file = posixpath.split(places.own_paths[1].casefold())
    holds_config = folder == source.casefold()
    guarded = () if permit.unguarded else (*SETTINGS, *PACKAGES)
    inside_guarded = any(map(matcher(*guarded), source.split("/"))) or (
        bool(folder) and any(is_within(source.casefold(), f"{folder}/{each}") for each in TRUSTED)
    )
    blocked = (*BLOCKED, *allowlist.blocked, *([file.replace("[", "[[]")] if holds_config else []))
    return Mount(name, source, write and permit.write and not inside_guarded, blocked, guarded, holds_config)
