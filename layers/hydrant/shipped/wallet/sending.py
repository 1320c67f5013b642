"""A transfer is counted, signed, journalled and only then sent. Any later run sends the same bytes."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from hydrant.plugin import Call, Output, Services, ToolError, Wait
from hydrant.shipped.wallet import keys
from hydrant.shipped.wallet.amounts import to_wei
from hydrant.shipped.wallet.ledger import Entry, Ledger, spent
from hydrant.shipped.wallet.node import NoAnswer, Node, Refused
from hydrant.shipped.wallet.settings import WalletSettings

MOST_PER_DAY = 500
# For this long, a transfer that the node does not count yet keeps its nonce to itself.
CLAIM_SECONDS = 300
_RETRY_SECONDS = 120
_RECEIPT_LOOKS = 10


class _Signed(msgspec.Struct):
    sender: str
    nonce: int
    hash: str
    raw: str


async def check(services: Services, settings: WalletSettings, to: str, amount: str) -> None:
    """What can be refused before anybody is asked."""
    wei = _amount(settings, to, amount)
    account = await keys.account(services, settings)
    ledger = await Ledger.read(services.backend.table, settings.chain_id, account.address)
    # A transfer that was refused may leave its nonce, and so its share of the cap, to this one.
    _check_day(settings, [*(each for each in ledger.entries if not each.refused), Entry("", 0, -1, str(wei))])


async def send(call: Call, settings: WalletSettings, to: str, amount: str) -> Output | Wait:
    if call.state:
        signed = msgspec.json.decode(call.state, type=_Signed)
    elif new := await _sign(call, settings, to, _amount(settings, to, amount)):
        await call.save(msgspec.json.encode(signed := new).decode())
    else:
        return Wait("an earlier transfer to reach the chain (nothing is signed yet)", 2 * CLAIM_SECONDS, True)
    try:
        node = await Node.of(call.services, settings)
        refusal = await _broadcast(node, signed)
    except ToolError:
        reason = f"the node to confirm {signed.hash}, which may be paid all the same: do not send it again"
        return Wait(reason, _RETRY_SECONDS, poll=True)
    if refusal and call.state:
        # A node that lags, or has dropped its index, refuses a transfer that was paid and does not know it.
        raise ToolError(
            f"{refusal}. An earlier try of {signed.hash} may have been paid all the same. "
            "Do not send it again: have the user look it up in a block explorer."
        )
    if refusal:
        await _release(call, settings, signed)
        raise ToolError(f"{refusal}. It does not know {signed.hash}. Ask the user before you try again.")
    what = f"{settings.shown(to_wei(amount))} to {to}, transaction {signed.hash} with nonce {signed.nonce}"
    match await _receipt(node, signed):
        case {"status": "0x1"}:
            return Output(f"Sent {what}. It is mined.")
        case {"status": "0x0"}:
            return Output(f"The recipient rejected {what}. Only the fee was paid.", failed=True)
    return Output(f"Submitted {what}. It is not mined yet. Do not send it again.")


def _amount(settings: WalletSettings, to: str, amount: str) -> int:
    keys.recipient(to)
    if not (wei := to_wei(amount)):
        raise ToolError("The amount must be more than 0.")
    if wei > (most := to_wei(settings.max_transfer)):
        raise ToolError(f"One transfer is capped at {settings.shown(most)}. Do not split it: tell the user.")
    return wei


def _check_day(settings: WalletSettings, entries: Sequence[Entry]) -> None:
    """The last entry is the new one."""
    if spent(entries) > (most := to_wei(settings.max_per_day)):
        raise ToolError(
            f"Transfers are capped at {settings.shown(most)} in 24 hours, "
            f"of which {settings.shown(spent(entries[:-1]))} are used. Nothing was sent."
        )
    if len(entries) > MOST_PER_DAY:
        raise ToolError(f"There can be at most {MOST_PER_DAY} transfers in 24 hours. Nothing was sent.")


async def _sign(call: Call, settings: WalletSettings, to: str, wei: int) -> _Signed | None:
    """None while another transfer has the next nonce. Nonces come from the node, so none is ever skipped."""
    account, node = await keys.account(call.services, settings), await Node.of(call.services, settings)
    # Read before the nonce, so that a transfer which is made in between fails the write below.
    ledger = await Ledger.read(call.services.backend.table, settings.chain_id, account.address)
    nonce = await node.number("eth_getTransactionCount", account.address, "pending")
    # An entry of this call's own is from a run that died before it had stored, and so sent, anything.
    others, now = ledger.without(call.id), time.time()
    if any(each.nonce >= nonce and not each.refused and now < each.at + CLAIM_SECONDS for each in others):
        return None
    _check_day(settings, entries := [*others, Entry(call.id, now, nonce, str(wei))])
    gas, price = await _fee(node, settings, account.address, to, wei)
    if not await ledger.replace(entries):
        return None
    terms = {"chainId": settings.chain_id, "nonce": nonce, "value": wei, "gas": gas, "gasPrice": price}
    signed = account.sign_transaction({**terms, "to": bytes.fromhex(to[2:])})
    return _Signed(account.address, nonce, signed.hash.to_0x_hex(), signed.raw_transaction.to_0x_hex())


async def _fee(node: Node, settings: WalletSettings, sender: str, to: str, wei: int) -> tuple[int, int]:
    """The gas and its price, with a fifth more for a base fee that rises."""
    if (balance := await node.number("eth_getBalance", sender, "latest")) < wei:
        raise ToolError(f"The wallet holds only {settings.shown(balance)}. Nothing was sent.")
    gas = await node.number("eth_estimateGas", {"from": sender, "to": to, "value": hex(wei)})
    price = await node.number("eth_gasPrice") * 6 // 5
    if (fee := gas * price) > (most := to_wei(settings.max_fee)):
        raise ToolError(f"The fee of {settings.shown(fee)} is over the cap of {settings.shown(most)}.")
    if balance < wei + fee:
        raise ToolError(
            f"The wallet's {settings.shown(balance)} do not cover the fee of {settings.shown(fee)} as well. "
            "Nothing was sent."
        )
    return gas, price


async def _broadcast(node: Node, signed: _Signed) -> Refused | None:
    """Each node words it differently when it has those bytes already, so it is asked."""
    try:
        await node.ask("eth_sendRawTransaction", signed.raw)
    except Refused as refusal:
        return None if await node.ask("eth_getTransactionByHash", signed.hash) else refusal
    return None


async def _release(call: Call, settings: WalletSettings, signed: _Signed) -> None:
    """Leave the nonce to the next transfer. If this write is lost, the claim runs out by itself."""
    ledger = await Ledger.read(call.services.backend.table, settings.chain_id, signed.sender)
    await ledger.replace(
        [msgspec.structs.replace(e, refused=True) if e.call == call.id else e for e in ledger.entries]
    )


async def _receipt(node: Node, signed: _Signed) -> object:
    with suppress(NoAnswer, Refused):  # it is sent either way
        for _ in range(_RECEIPT_LOOKS):
            if receipt := await node.ask("eth_getTransactionReceipt", signed.hash):
                return receipt
            await asyncio.sleep(1)
    return None
