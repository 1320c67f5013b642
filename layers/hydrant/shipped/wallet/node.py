"""The chain's JSON-RPC endpoint."""

from typing import Any, Self

import msgspec

from hydrant.plugin import HydrantError, Services, ToolError, request
from hydrant.shipped.wallet.settings import CRONOS_TESTNET_URL, WalletSettings

_SECONDS = 15


class Refused(ToolError):
    """The node has understood, and says no."""


class NoAnswer(ToolError):
    """What was asked may have been done."""


class _Error(msgspec.Struct):
    message: str = ""


class _Answer(msgspec.Struct):
    jsonrpc: str
    result: Any = None
    error: _Error | None = None


class Node:
    def __init__(self, url: str) -> None:
        self._url = url

    @classmethod
    async def of(cls, services: Services, settings: WalletSettings) -> Self:
        """Only a node of the configured chain."""
        url = await services.references.resolve(settings.rpc_url) if settings.rpc_url else CRONOS_TESTNET_URL
        if (chain := await (node := cls(url)).number("eth_chainId")) != settings.chain_id:
            raise ToolError(
                f"The node serves chain {chain}, and the wallet is set to chain {settings.chain_id}. "
                "The owner must check rpc_url and chain_id."
            )
        return node

    async def ask(self, method: str, *params: object) -> Any:
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            fetched = await request(self._url, json=body, seconds=_SECONDS)
        except HydrantError as error:
            raise NoAnswer(f"The chain's node cannot be reached. {error}") from None
        try:
            answer = msgspec.json.decode(fetched.body, type=_Answer)
        except msgspec.DecodeError:
            raise NoAnswer(f"The chain's node answered {fetched.status}, and not in JSON-RPC.") from None
        if answer.error:
            raise Refused(f"The chain's node refused {method}: {answer.error.message}")
        return answer.result

    async def number(self, method: str, *params: object) -> int:
        try:
            if (number := int(await self.ask(method, *params), 16)) >= 0:
                return number
        except (TypeError, ValueError):
            pass
        raise NoAnswer(f"The chain's node gave no number for {method}.")
