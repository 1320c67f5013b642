"""`/triggers`. A secret comes by `/secret set`, the one way in that no journal and no model sees."""

import re

from hydrant.agent.commands import Invocation
from hydrant.config.places import Place
from hydrant.domain.errors import HydrantError
from hydrant.domain.secrets import agent_secret
from hydrant.domain.sessions import agent_of, derived_id
from hydrant.sessions import triggers
from hydrant.sessions.lineup import stored_lineup
from hydrant.sessions.places import find

USAGE = "[add NAME [KEY=VALUE …] PROMPT|resume NAME|remove NAME]"
_OPTION = re.compile(r"([a-z_]+)=(\S+)\s*")
_LISTS = ("events", "allow")
_KEYS = ("to", "auth", *_LISTS, "model", "budget", "silent", "per_minute")


async def command(invocation: Invocation) -> str:
    services = invocation.services
    known = triggers.Triggers(services.backend.table, services.config)
    match invocation.request.text.split(maxsplit=2):
        case [] | ["list"]:
            # Where others can read, only what they would see at work anyway.
            shared = invocation.request.shared
            hooks = [h for h in await known.all() if not shared or h.place.session == invocation.session]
            return "\n".join(await known.lines(hooks)) or f"There are no triggers. Send /triggers {USAGE}."
        case ["add", name, rest]:
            return await _add(invocation, name, rest)
        case ["remove" | "resume" as verb, name]:
            if not (hook := await known.find(name)):
                raise HydrantError(f"There is no trigger {name[:64]!r}. /triggers lists them.")
            if verb == "resume":
                return await known.resume(hook)
            await triggers.remove(services.backend, hook)
            return f"Removed the trigger {name}."
    raise HydrantError(f"Send /triggers {USAGE}.")


async def _add(invocation: Invocation, name: str, rest: str) -> str:
    services, request, agent = invocation.services, invocation.request, agent_of(invocation.session)
    backend, config = services.backend, services.config
    fields: dict[str, object] = {"agent": agent}
    while option := _OPTION.match(rest):
        if option[1] not in _KEYS:
            raise HydrantError(f"{option[1][:40]} is no key of a trigger. They are: {', '.join(_KEYS)}.")
        fields[option[1]] = option[2].split(",") if option[1] in _LISTS else option[2]
        rest = rest[option.end() :]
    place = Place(invocation.session, request.reply_to and request.reply_to.lasting())
    if "to" in fields:
        place = find(config, agent, str(fields["to"]))
    made = derived_id(invocation.session, request.id)
    hook = triggers.drafted(config, name, place, request.sender, made, fields | {"prompt": rest})
    variable = f"HOOK_{re.sub(r'[.-]', '_', name).upper()}"[:64]
    given = agent_secret(agent, variable)
    if secret := await backend.secrets.get(given):
        await triggers.add(backend, config, hook, secret)
        # It is the trigger's now, and no longer for the agent's commands.
        await backend.secrets.delete(given)
    elif await triggers.Triggers(backend.table, config).find(name) != hook:
        raise HydrantError(
            f"First choose a secret of at least {triggers.SHORTEST_SECRET} characters, and send it in a "
            f"private chat: /secret set {variable} VALUE"
        )
    url = (await stored_lineup(backend.table).read()).url
    proof = "signed as GitHub does" if hook.trigger.auth == "github" else "with the secret as a bearer key"
    return f"Added the trigger {name}. POST to {url}/hooks/{name}, {proof}."
