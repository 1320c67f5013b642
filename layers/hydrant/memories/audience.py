"""Who is asking, and so which memories there are for them."""

from dataclasses import dataclass
from typing import Self

from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Message, Request
from hydrant.domain.sessions import derived_id
from hydrant.retrieval import scopes
from hydrant.retrieval.scopes import Circle, Scope
from hydrant.sessions.errands import CONFIGURATION

# The tag of what came from the command line.
FROM_NO_TURN = "loose"


@dataclass(frozen=True)
class Audience:
    own: Scope  # where what they say belongs
    readable: tuple[Scope, ...]
    person: str
    is_owner: bool
    session: str = ""
    turn: str = ""
    speaker: str = ""
    marked: bool = False  # outside content may be at work

    @classmethod
    def of(cls, session: str, request: Request) -> Self:
        message = request if isinstance(request, Message) else None
        if message and not _reaches_only_its_sender(message):
            request = Request(request.id, "", request.sender, rights=request.rights, shared=True)
        return cls(
            scopes.own(session, request),
            scopes.readable(session, request),
            request.person,
            request.rights.role == "owner",
            session,
            request.id,
            " ".join(message.speaker[:64].split()) if message else "",
            bool(message and message.untrusted),
        )

    @property
    def is_private(self) -> bool:
        return self.own.circle == "person"

    @property
    def tags(self) -> tuple[str, ...]:
        """By which erasure finds what they stored."""
        origin = (session_tag(self.session), turn_tag(self.session, self.turn))
        return person_tag(self.person), *(origin if self.session else [FROM_NO_TURN])

    @property
    def source(self) -> dict[str, str]:
        named = {"by": self.person, "session": self.session, "turn": self.turn}
        flags = {"marked": "1" * self.marked, "member": "1" * (not self.is_owner)}
        return {name: value for name, value in (named | flags).items() if value}

    def writable(self, circle: Circle | None) -> Scope:
        if not (found := [s for s in (self.own, *self.readable) if circle in (None, s.circle)]):
            raise HydrantError(f"There is no {circle} scope here. Private things belong in a private chat.")
        self.require_right(found[0])
        return found[0]

    def may_change(self, scope: Scope) -> bool:
        return scope.circle != "agent" or self.is_owner

    def require_right(self, scope: Scope) -> None:
        if not self.may_change(scope):
            raise HydrantError("Only an owner may change what is remembered for everyone.")


def person_tag(person: str) -> str:
    return f"by:{derived_id(person)[:16]}"


def session_tag(session: str) -> str:
    return f"at:{derived_id(session)[:16]}"


def turn_tag(session: str, turn: str) -> str:
    return f"in:{derived_id(session, turn)[:16]}"


def _reaches_only_its_sender(message: Message) -> bool:
    """An errand can be aimed at somebody else's private chat, and strangers write a trigger's input."""
    if not message.errand:
        return True
    if message.sender == CONFIGURATION or message.errand.source.startswith("trigger:"):
        return False
    to = message.root.reply_to
    return not to or to.channel != "telegram" or f"telegram:{to.chat}" in (message.sender, message.person)
