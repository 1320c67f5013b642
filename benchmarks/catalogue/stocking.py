"""Gives an agent the frozen catalogue."""

from pathlib import Path

from benchmarks.catalogue import contents
from hydrant.agent import shelves
from hydrant.agent.context import Services
from hydrant.domain.sessions import DEFAULT_AGENT
from hydrant.features import mcp
from hydrant.features.skills import adding


def write_skills(folder: Path) -> None:
    for name, description in contents.skills().items():
        (folder / name).mkdir(parents=True)
        (folder / name / "SKILL.md").write_bytes(contents.skill_file(name, description))


async def store_tools(services: Services) -> None:
    """As the cached catalogues of MCP servers."""
    for server, tools in contents.servers().items():
        await shelves.put(services, DEFAULT_AGENT, mcp.KIND, server, tools)


async def store_skills(services: Services, folder: Path) -> None:
    with adding.opened(str(folder)) as found:
        for skill in found.skills:
            await adding.add(services.backend, DEFAULT_AGENT, skill, found.source)
