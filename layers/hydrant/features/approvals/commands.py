"""`/approve`, `/deny` and `/grants`."""

import re
from datetime import datetime

from hydrant.agent.approvals import AlreadySettled, Approvals, UnknownApproval
from hydrant.agent.commands import Invocation, Response
from hydrant.agent.grants import Grants
from hydrant.domain.errors import HydrantError
from hydrant.domain.events import Choice
from hydrant.domain.scopes import scope
from hydrant.domain.sessions import agent_of, root_of
from hydrant.sessions.lineup import neighbours

_CHOICES: dict[str, Choice] = {"": "once", "once": "once", "task": "task", "always": "always"}


async def approve(invocation: Invocation) -> Response:
    approval, rest = _split(invocation.request.text)
    if rest.lower() not in _CHOICES:
        raise HydrantError("Send /approve [ID] [once|task|always].")
    return await _decide(invocation, approval, _CHOICES[rest.lower()], "")


async def deny(invocation: Invocation) -> Response:
    approval, reason = _split(invocation.request.text)
    return await _decide(invocation, approval, "deny", reason)


def _split(text: str) -> tuple[str, str]:
    found = re.match(r"(?i)[0-9a-f]{12}\b", text)
    return (found[0], text[found.end() :].strip()) if found else ("", text)


async def _decide(invocation: Invocation, approval: str, choice: Choice, reason: str) -> Response:
    request, services = invocation.request, invocation.services
    approvals = Approvals(services.backend.table, services.inbox)
    if not approval:
        pending = await approvals.pending(agent_of(invocation.session))
        # Only questions that were put to this chat before the command came, so that none is approved unseen.
        here = [each.id for each in pending if root_of(each.session) == invocation.session]
        seen = [name for name in here if name in invocation.state.questions]
        if not seen:
            for other in await neighbours(services.backend.table, services.config, invocation.session):
                if theirs := [
                    e.id for e in await approvals.pending(agent_of(other)) if root_of(e.session) == other
                ]:
                    raise HydrantError(
                        f"It was {agent_of(other)} that asked. Name one of: {', '.join(theirs)}."
                    )
        if len(seen) != 1:
            raise HydrantError(
                f"Name one of: {', '.join(seen)}." if seen else "Nothing waits for approval here."
            )
        [approval] = seen
    try:
        told = await approvals.decide(
            approval, choice, reason, sender=request.sender, rights=request.rights, decision=request.id
        )
    except (AlreadySettled, UnknownApproval) as error:
        return Response(str(error), settles=True, failed=True)
    return Response(told, settles=True)


async def grants(invocation: Invocation) -> str:
    store = Grants(invocation.services.backend.table, agent_of(invocation.session))
    known = await store.all()
    match invocation.request.text.split(maxsplit=1):
        case [verb, which] if verb.lower() == "revoke":
            revoked = list(known) if which.lower() == "all" else [scope(which)]
            if not known.keys() & revoked:
                raise HydrantError("There is no such grant. /grants lists them.")
            for each in revoked:
                await store.revoke(each)
            return f"Revoked: {', '.join(revoked)}."
        case [] | ["list"]:
            zone = invocation.services.config.zone
            lines = [
                f"{name}, by {row['by']} on {datetime.fromtimestamp(row['at'], zone):%Y-%m-%d}"
                for name, row in known.items()
            ]
            return "\n".join(["Always allowed:", *lines]) if lines else "Nothing is always allowed."
    raise HydrantError("Send /grants, /grants revoke SCOPE or /grants revoke all.")
