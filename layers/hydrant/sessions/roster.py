"""Who is let in, besides the owners in the configuration, and which identities are one person."""

from collections.abc import Collection

from msgspec import field
from msgspec.structs import replace

from hydrant.config.schema import Config
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Rights, Role
from hydrant.domain.records import Record
from hydrant.ports.table import Key, Table
from hydrant.sessions.document import Document

# Every webhook reads the whole row. This keeps it under 60 KB.
MAX_ENTRIES = 1000
MAX_IDENTITIES = 4


class Roster(Record, frozen=True):
    owners: tuple[str, ...] = ()  # by claim
    members: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()  # whoever is in one of these, or holds it as a role, is a member there
    links: dict[str, str] = field(default_factory=dict)  # identity: the one that stands for its person
    claim: str = ""  # the digest of the open claim code
    claim_until: int = 0
    usernames: dict[str, str] = field(default_factory=dict)  # of the Telegram bots, as groups address them
    former: dict[str, str] = field(default_factory=dict)  # supergroup: the group that it was

    def person(self, identity: str) -> str:
        return self.links.get(identity, identity)

    def identities(self, identity: str) -> list[str]:
        """All of that person's, starting with the one that stands for them."""
        person = self.person(identity)
        return [person, *(linked for linked, to in self.links.items() if to == person)]

    def role(self, config: Config, identity: str, groups: Collection[str] = ()) -> Role:
        """A role passes from a person's first identity to the linked ones, and never back."""
        known = {identity, self.person(identity)}
        if any(map(config.is_owner, known)) or known.intersection(self.owners):
            return "owner"
        listed = known.intersection(self.members) or set(groups).intersection(self.groups)
        return "member" if listed else "stranger"

    def rights(self, config: Config, identity: str, groups: Collection[str] = ()) -> Rights:
        role, person = self.role(config, identity, groups), self.links.get(identity, "")
        # Whoever became an owner after joining a member: the member must not decide their approvals.
        outgrown = role == "owner" and self.role(config, person) != "owner"
        owed = () if self.role(config, identity) == role else sorted(set(groups).intersection(self.groups))
        return Rights(role, "" if outgrown else person, groups=tuple(owed))

    def is_unclaimed(self, config: Config) -> bool:
        return not config.owners and not self.owners

    def bounded(self) -> "Roster":
        if sum(map(len, (self.owners, self.members, self.groups, self.links, self.former))) > MAX_ENTRIES:
            raise HydrantError(
                f"The whitelist is full, at {MAX_ENTRIES:,} entries. Remove some, or list a group or a role."
            )
        return self

    def unlinked(self, *entries: str) -> "Roster":
        links = {linked: to for linked, to in self.links.items() if not {linked, to}.intersection(entries)}
        return replace(self, links=links)

    def without(self, *entries: str) -> "Roster":
        owners, members, groups = (
            tuple(entry for entry in listed if entry not in entries)
            for listed in (self.owners, self.members, self.groups)
        )
        return replace(self.unlinked(*entries), owners=owners, members=members, groups=groups)


def stored_roster(table: Table) -> Document[Roster]:
    """On AWS, the webhooks can read this partition and cannot write it."""
    return Document(table, Key("roster", "all"), Roster)
