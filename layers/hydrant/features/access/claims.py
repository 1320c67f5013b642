"""Becoming an owner with a code from the terminal. It is kept in the roster, so one write spends it."""

import time

from msgspec.structs import replace

from hydrant.domain.errors import HydrantError
from hydrant.features.access.codes import digest, new_code
from hydrant.ports.table import Table
from hydrant.sessions.roster import Roster, stored_roster

CLAIM_SECONDS = 3600
LENGTH = 20


async def open_claim(table: Table) -> str:
    """The earlier code, if there is one, stops working."""
    code, until = new_code(LENGTH), int(time.time()) + CLAIM_SECONDS
    await stored_roster(table).change(lambda old: replace(old, claim=digest(code), claim_until=until))
    return code


def is_open(roster: Roster, hashed: str) -> bool:
    return roster.claim == hashed and time.time() < roster.claim_until


async def redeem(table: Table, hashed: str, identity: str) -> None:
    def crown(old: Roster) -> Roster:
        if is_open(old, hashed):
            owners = tuple(dict.fromkeys((*old.owners, identity)))
            members = tuple(member for member in old.members if member != identity)
            return replace(old, owners=owners, members=members, claim="", claim_until=0)
        if identity in old.owners:  # as when the command runs again after a crash
            return old
        raise HydrantError("That code is wrong, used or expired. `hydrant access claim` prints a new one.")

    await stored_roster(table).change(crown)


async def void(table: Table, hashed: str) -> None:
    await stored_roster(table).change(
        lambda old: replace(old, claim="", claim_until=0) if old.claim == hashed else old
    )
