"""The caller's end of a connection to a runner. The relay uses it, so it needs only the standard library.

Two HTTP requests share one connection. The first has the runner prove that it knows the secret, since its
address may have passed to another machine. The second is the call, signed for this connection alone.
"""

import asyncio
import hmac
import re
import secrets
from collections.abc import Awaitable, Callable

from hydrant.ports.sandboxes import CALL_SECONDS, Unreachable

PORT = 8377
MAX_ANSWER_BYTES = 500_000
_CONNECT_SECONDS = 3

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def exchange(connect: Callable[[], Awaitable[Streams]], secret: str, request: str) -> str:
    sent = False
    try:
        async with asyncio.timeout(CALL_SECONDS):
            # Not `wait_for`, which before Python 3.12 loses a cancellation that comes as it succeeds.
            async with asyncio.timeout(_CONNECT_SECONDS):
                reader, writer = await connect()
            try:
                nonce = secrets.token_hex(16).encode()
                greeting = await _post(reader, writer, "/hello", nonce)
                proof, _, challenge = greeting.partition(b" ")
                if not hmac.compare_digest(proof, _sign(secret, b"runner", nonce).encode()):
                    raise ValueError("whatever listens there does not know the sandbox's secret")
                body = request.encode()
                sent = True
                answer = await _post(reader, writer, "/call", body, _sign(secret, b"caller", challenge, body))
                return answer.decode()
            finally:
                writer.transport.abort()
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
        raise Unreachable(str(error) or "no answer in time", sent=sent) from None


def _sign(secret: str, *parts: bytes) -> str:
    return hmac.new(secret.encode(), b"\n".join(parts), "sha256").hexdigest()


async def _post(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, path: str, body: bytes, signature: str = "-"
) -> bytes:
    lines = f"POST {path} HTTP/1.1\r\nHost: runner\r\nSignature: {signature}\r\nContent-Length: {len(body)}"
    writer.write(f"{lines}\r\n\r\n".encode() + body)
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"\r\nContent-Length: (\d{1,9})\r\n", head)
    if not head.startswith(b"HTTP/1.1 200 ") or not length:
        raise ValueError("the call was refused")
    if int(length[1]) > MAX_ANSWER_BYTES:
        raise ValueError("the answer is too large")
    return await reader.readexactly(int(length[1]))
