"""The plug-in for MCP servers, with the SDK that it needs. That is imported on use."""

from hydrant.agent.registry import Registry
from hydrant.features import mcp
from hydrant.ports.backend import Backend
from hydrant.ports.mcp import Remote


def register(registry: Registry) -> None:
    mcp.register(registry, _remote)


def _remote(backend: Backend) -> Remote:
    from hydrant.providers.mcp.remote import SdkRemote

    return SdkRemote(backend)
