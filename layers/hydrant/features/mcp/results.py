"""What a server sent back, as text and pictures for the model. Nothing in it is taken on trust."""

import base64
import binascii
from typing import Any

from hydrant.agent.context import Output
from hydrant.domain.records import encode

_LEFT_OUT = ("_meta", "resultType", "ttlMs", "cacheScope", "icons")


def shown(result: dict[str, Any]) -> Output:
    """Of a call, a resource, a prompt or a list. Its length is bounded as any tool's result is."""
    lines: list[str] = []
    images: list[bytes] = []
    for block in (*_objects(result.get("content")), *_objects(result.get("contents"))):
        lines.append(_text(block, images))
    for message in _objects(result.get("messages")):
        blocks = _objects([message.get("content")])
        lines += (f"{message.get('role')}: {_text(block, images)}" for block in blocks)
    if (structured := result.get("structuredContent")) is not None and not _is_told(structured, lines):
        lines.append(encode(structured).decode())
    if not result.keys() & {"content", "contents", "messages", "structuredContent"}:
        lines.append(encode(_bare(result)).decode())
    return Output("\n".join(filter(None, lines)), tuple(images))


def _objects(given: Any) -> list[dict[str, Any]]:
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []


def _is_told(structured: Any, lines: list[str]) -> bool:
    """Servers repeat it as text for older clients, or wrap their text in it."""
    squeezed = "".join("".join(lines).split())
    inner = list(structured.values()) if isinstance(structured, dict) and len(structured) == 1 else []
    spellings = (each if isinstance(each, str) else encode(each).decode() for each in (structured, *inner))
    return any("".join(each.split()) == squeezed for each in spellings)


def _bare(result: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in result.items() if key not in _LEFT_OUT}
    return {key: list(map(_bare, _objects(value))) or value for key, value in kept.items()}


def _text(block: dict[str, Any], images: list[bytes]) -> str:
    if isinstance(inner := block.get("resource"), dict):
        block = inner
    uri, mime = block.get("uri"), str(block.get("mimeType") or "")
    if isinstance(text := block.get("text"), str):
        return f"[{uri}]\n{text}" if uri else text
    if not isinstance(written := block.get("data") or block.get("blob"), str):
        return encode(_bare(block)).decode()
    try:
        data = base64.b64decode(written)
    except (binascii.Error, ValueError):
        return f"[{uri or mime}: damaged data]"
    if block.get("type") == "image" or mime.startswith("image/"):
        images.append(data)
        return f"[Picture {len(images)}]"
    if mime.startswith("text/") or mime.endswith("json"):
        return f"[{uri}]\n{data.decode(errors='replace')}"
    return f"[{uri or block.get('type')}: {len(data):,} bytes of {mime or 'data'}, which cannot be shown]"
