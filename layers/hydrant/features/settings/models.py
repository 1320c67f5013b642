"""`/models` and `/model`."""

from hydrant.agent.commands import Invocation, Response, buttons_for
from hydrant.agent.settings import costs_no_more
from hydrant.config.schema import Config
from hydrant.domain import events as ev
from hydrant.domain.errors import HydrantError


def choices(config: Config) -> list[str]:
    return list(dict.fromkeys([*config.models, "default"]))


async def models(invocation: Invocation) -> Response:
    config = invocation.services.config
    default, in_use = config.model_name(), invocation.config.model_name()
    lines = []
    for name, model in config.models.items():
        price = f", ${model.price.input:g} in, ${model.price.output:g} out" if model.price else ""
        marks = {"in use": name == in_use, "default": name == default}
        marks["owners only"] = not _may_choose(invocation, name)
        said = ", ".join(mark for mark, holds in marks.items() if holds)
        lines.append(f"{name}: {model.model}{price}" + (f" ({said})" if said else ""))
    unit = " Prices are per million tokens." if any(model.price for model in config.models.values()) else ""
    others = {name: name for name in config.models if name != in_use and _may_choose(invocation, name)}
    return Response(
        "\n".join([*lines, "", f"/model NAME chooses one for this chat.{unit}"]),
        buttons=buttons_for("model", others),
    )


async def model(invocation: Invocation) -> Response:
    config, wish = invocation.services.config, invocation.request.text.strip()
    if not wish:
        return await models(invocation)
    chosen = _named(config, wish)
    name = chosen or config.model_name()
    if not _may_choose(invocation, name):
        raise HydrantError(f"{name} may cost more than the default model, so only an owner can choose it.")
    when = ", from the next step on" if invocation.state.current else ""
    told = f"This chat now uses {name} ({config.models[name].model}){when}."
    return Response(told, (ev.SettingChanged("model", chosen),), settles=True)


def _named(config: Config, wish: str) -> str:
    """Empty for the default, so that the chat follows when the configuration changes it."""
    if wish in config.models:
        return wish
    if wish.lower() == "default":
        return ""
    found = [
        name for name, each in config.models.items() if wish.lower() in (name.lower(), each.model.lower())
    ]
    if len(found) != 1:
        raise HydrantError(
            f"{wish[:80]!r} does not name one model. Choose from: {', '.join(choices(config))}."
        )
    return found[0]


def _may_choose(invocation: Invocation, name: str) -> bool:
    """The owners pay, so a member gets only what is known to cost no more than the default."""
    config = invocation.services.config
    if invocation.request.rights.role == "owner" or name in (
        config.model_name(),
        invocation.config.model_name(),
    ):
        return True
    return costs_no_more(config, name)
