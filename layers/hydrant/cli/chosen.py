"""What `--agent` selects."""

from hydrant.cli.options import chosen_agent, is_remote, load_config
from hydrant.config.schema import Config
from hydrant.domain.errors import ConfigError
from hydrant.domain.sessions import DEFAULT_AGENT, named_session
from hydrant.ports.table import Table
from hydrant.sessions.lineup import stored_lineup


async def whole_config(table: Table) -> Config:
    """The one in force, with the agents that were made since."""
    config = load_config().config
    if is_remote():
        from hydrant.wiring.aws_config import StoredConfig

        try:
            config = (await StoredConfig(table).read()).config
        except ConfigError:  # secrets and keys can be made before the first push
            config = Config()
    return (await stored_lineup(table).read()).over(config)


async def checked_agent(table: Table, name: str) -> str:
    """Raise unless there is such an agent, and return its life."""
    if name == DEFAULT_AGENT:
        return ""
    lineup = await stored_lineup(table).read()
    if name not in load_config().config.agents:
        lineup.require(await whole_config(table), name)
    return lineup.life_of(name)


def qualified(name: str) -> str:
    """A session's name becomes its id, in the chosen agent."""
    root, slash, child = name.partition("/")
    if ":" in root or chosen_agent() == DEFAULT_AGENT:
        return name
    return named_session(chosen_agent(), root) + slash + child
