"""Whose a passage is, and whose passages a request may read."""

from typing import Literal

from msgspec.structs import replace

from hydrant.domain.inbox import Request
from hydrant.domain.records import Record
from hydrant.domain.sessions import agent_of, root_of

Circle = Literal["agent", "room", "person"]


class Scope(Record, frozen=True, array_like=True):
    """Each is stored apart from all others, word counts included."""

    agent: str
    circle: Circle
    owner: str = ""  # a room's root session, or a person's identity
    shelf: str = ""  # keeps things apart that have the same readers, such as notes and documents

    def on(self, shelf: str) -> "Scope":
        return replace(self, shelf=shelf)


def of_agent(agent: str) -> Scope:
    return Scope(agent, "agent")


def of_room(session: str) -> Scope:
    """A chat's sub-agents and errands are in its room."""
    return Scope(agent_of(session), "room", root_of(session))


def of_person(agent: str, identity: str) -> Scope:
    return Scope(agent, "person", identity)


def own(session: str, request: Request) -> Scope:
    """Where that which is said here belongs: to the person in private, and else to the room."""
    return of_room(session) if request.shared else of_person(agent_of(session), request.person)


def readable(session: str, request: Request) -> tuple[Scope, ...]:
    """A person's own scope never loads where others can read the answer."""
    agent = agent_of(session)
    # What was stored before an identity was linked to another is still under the first.
    identities = () if request.shared else dict.fromkeys((request.person, request.sender))
    return (*(of_person(agent, each) for each in identities), of_room(session), of_agent(agent))
