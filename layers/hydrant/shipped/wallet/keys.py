"""The one account, and addresses."""

import asyncio
import re
import sys
from functools import lru_cache

from hydrant.plugin import Services, ToolError, conceal, own_secret
from hydrant.shipped.wallet.settings import WalletSettings

# py_ecc, which these import, lifts the limit so far that deeply nested input would crash the process.
_depth = sys.getrecursionlimit()
try:
    from eth_account import Account
    from eth_account.hdaccount import generate_mnemonic, key_from_seed, seed_from_mnemonic
    from eth_account.signers.local import LocalAccount
    from eth_account.types import Language
    from eth_utils.address import to_checksum_address
    from eth_utils.exceptions import ValidationError
finally:
    sys.setrecursionlimit(_depth)

_PATH = "m/44'/60'/0'/0/0"


async def account(services: Services, settings: WalletSettings) -> LocalAccount:
    if settings.mnemonic:
        words = await services.references.resolve(settings.mnemonic)
    else:
        words = await own_secret(services, "wallet.mnemonic", lambda: generate_mnemonic(24, Language.ENGLISH))
    found = await asyncio.to_thread(_derived, words)
    conceal(bytes(found.key).hex())
    return found


@lru_cache(maxsize=1)
def _derived(words: str) -> LocalAccount:
    try:
        seed = seed_from_mnemonic(" ".join(words.split()), "")
    except ValidationError:  # its message quotes the words
        raise ToolError("The wallet's mnemonic is no valid BIP-39 phrase. The owner must check it.") from None
    derived: LocalAccount = Account.from_key(key_from_seed(seed, _PATH))
    return derived


def address(text: str) -> str:
    """To look at. One without capitals carries no checksum, and passes."""
    if not re.fullmatch(r"0x[0-9a-fA-F]{40}", text):
        raise ToolError("An address is 0x and 40 hex digits.")
    if text not in (checksummed := to_checksum_address(text), text.lower()):
        raise ToolError("That address fails its checksum, so it has a typo. Ask the user for it again.")
    return checksummed


def recipient(text: str) -> str:
    if address(text) != text:
        raise ToolError(
            "To be paid, an address must have its checksum (mixed case), which guards against a typo. "
            "Ask the user for that form, and do not work it out yourself."
        )
    if not int(text, 16):
        raise ToolError("Coins that are sent to the zero address are lost.")
    return text
