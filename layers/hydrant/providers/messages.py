"""Anthropic's Messages wire, direct or on Bedrock."""

import base64
import json

import msgspec

from hydrant.config.models import ModelConfig
from hydrant.domain.records import encode
from hydrant.domain.text import well_formed
from hydrant.domain.transcript import (
    AssistantMessage,
    Medium,
    ModelReply,
    StopReason,
    ToolCall,
    ToolResult,
    ToolResults,
    TranscriptMessage,
    Usage,
    UserMessage,
)
from hydrant.ports.models import ModelError, ModelRequest, output_limit
from hydrant.providers.calls import checked_calls
from hydrant.providers.history import portable
from hydrant.providers.streaming import Json

_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_STOPS: dict[str, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "paused",
    "refusal": "refused",
}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# The field that carries each kind of delta.
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class MessagesWire:
    def __init__(self, config: ModelConfig) -> None:
        self._bedrock = config.provider == "bedrock"
        self._limit = output_limit(config)
        self._settings: Json = {}
        if self._bedrock:
            # Older models there refuse the SDK's newer version.
            self._settings["anthropic_version"] = "bedrock-2023-05-31"
        else:
            # At the top level, the cache point follows the end of the conversation by itself.
            self._settings |= {"model": config.model, "stream": True, **_CACHED}
        if config.effort == "none":
            self._settings["thinking"] = {"type": "disabled"}
        elif config.effort:
            effort = "low" if config.effort == "minimal" else config.effort
            self._settings |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    def body(self, request: ModelRequest) -> Json:
        body = self._settings | {"max_tokens": request.max_output_tokens or self._limit}
        if request.tools:
            body["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": msgspec.json.decode(tool.parameters),
                }
                for tool in request.tools
            ]
        if request.system.strip():
            body["system"] = [_text(request.system) | _CACHED]
        messages = [_message(message) for message in portable(request)]
        if self._bedrock:
            messages[-1]["content"][-1] |= _CACHED
        return body | {"messages": messages}

    def reader(self) -> "MessagesReader":
        return MessagesReader()


def _message(message: TranscriptMessage) -> Json:
    if isinstance(message, UserMessage):
        return {"role": "user", "content": [_text(message.text), *map(_medium, message.media)]}
    if isinstance(message, ToolResults):
        return {"role": "user", "content": [_result(result) for result in message.results]}
    if message.native:
        return {"role": "assistant", "content": msgspec.json.decode(message.native)}
    said = [_text(message.text)] if message.text else []
    return {"role": "assistant", "content": [*said, *map(_call, message.calls)]}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _medium(medium: Medium) -> Json:
    source = {"type": "base64", "media_type": medium.mime, "data": base64.b64encode(medium.data).decode()}
    return {"type": "document" if medium.mime == "application/pdf" else "image", "source": source}


def _call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}


def _result(result: ToolResult) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": result.id, "content": result.content}
    return block | {"is_error": True} if result.is_error else block


class MessagesReader:
    def __init__(self) -> None:
        self.finished = False
        self._reason = ""
        self._blocks: dict[int, Json] = {}
        self._parts: dict[tuple[int, str], list[str]] = {}
        self._counts = dict.fromkeys(_COUNTS, 0)

    def feed(self, event: Json) -> str:
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                return str(event["content_block"].get("text") or "")
            case "content_block_delta" if name := _DELTAS.get(event["delta"]["type"]):
                part: str = event["delta"][name]
                self._parts.setdefault((event["index"], name), []).append(part)
                return part if name == "text" else ""
            case "message_delta":
                self._count(event)
                self._reason = event["delta"].get("stop_reason") or self._reason
                self.finished = bool(self._reason)
        return ""

    def _count(self, holder: Json) -> None:
        usage = holder.get("usage") or {}
        self._counts |= {name: int(usage[name]) for name in _COUNTS if usage.get(name) is not None}

    def reply(self) -> ModelReply:
        if self._reason == "schema_enforcement_failed":
            raise ModelError("unavailable", "the answer did not fit its schema", billed=True)
        stop, usage = _STOPS.get(self._reason, "done"), Usage(*self._counts.values())
        for (index, name), parts in self._parts.items():
            self._blocks[index][name] = (self._blocks[index].get(name) or "") + "".join(parts)
        blocks = list(self._blocks.values())
        text = well_formed("".join(block["text"] for block in blocks if block["type"] == "text"))
        if stop == "refused":
            return ModelReply(AssistantMessage(text), stop, usage)
        uses = [block for block in blocks if block["type"] == "tool_use"]
        calls = checked_calls(
            [
                (use["id"], use["name"], use.pop("partial_json", "") or json.dumps(use["input"]))
                for use in uses
            ],
            cut_off=stop == "length" and bool(uses) and blocks[-1] is uses[-1],
        )
        for use, call in zip(uses, calls, strict=True):
            use.update(_call(call))
        kept = _replayable(blocks)
        return ModelReply(AssistantMessage(text, calls, encode(kept).decode() if kept else ""), stop, usage)


def _replayable(blocks: list[Json]) -> list[Json]:
    """The API writes blocks that it will not take back: blank text, and thinking unsigned or at the end."""
    kept = [
        block
        for block in blocks
        if (block["type"] != "text" or block["text"].strip())
        and (block["type"] != "thinking" or block.get("signature"))
    ]
    while kept and kept[-1]["type"] in _THINKING:
        kept.pop()
    for block in kept:
        if arguments := block.pop("partial_json", ""):  # a tool that the provider runs itself
            block["input"] = json.loads(arguments)
    return kept
