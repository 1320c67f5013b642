"""OpenAI's Responses wire, with nothing stored at OpenAI."""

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
    ToolResults,
    TranscriptMessage,
    UserMessage,
)
from hydrant.ports.models import ModelRequest
from hydrant.providers import openai_fields
from hydrant.providers.calls import checked_calls
from hydrant.providers.failures import from_error
from hydrant.providers.history import portable
from hydrant.providers.streaming import Json


class ResponsesWire:
    def __init__(self, config: ModelConfig) -> None:
        self._settings: Json = {"model": config.model, "stream": True, "store": False}
        self._limit = config.max_output_tokens
        if config.effort:
            self._settings["reasoning"] = {"effort": config.effort}

    def body(self, request: ModelRequest) -> Json:
        body = self._settings | openai_fields.cache_key(request.cache_key)
        if limit := request.max_output_tokens or self._limit:
            body["max_output_tokens"] = limit
        if request.tools:
            # Strict mode would make every optional parameter required.
            body["tools"] = [
                {"type": "function", **openai_fields.function(tool), "strict": False}
                for tool in request.tools
            ]
        if request.system:
            body["instructions"] = request.system
        return body | {"input": [item for message in portable(request) for item in _items(message)]}

    def reader(self) -> "ResponsesReader":
        return ResponsesReader()


def _items(message: TranscriptMessage) -> list[Json]:
    if isinstance(message, UserMessage):
        parts = [{"type": "input_text", "text": message.text}, *map(_medium, message.media)]
        return [{"role": "user", "content": parts if message.media else message.text}]
    if isinstance(message, ToolResults):
        return [
            {"type": "function_call_output", "call_id": result.id, "output": result.content}
            for result in message.results
        ]
    if message.native:
        return msgspec.json.decode(message.native, type=list[Json])
    phase = "commentary" if message.calls else "final_answer"
    said = [{"type": "message", "role": "assistant", "content": message.text, "phase": phase}]
    return [*(said if message.text else ()), *map(_call, message.calls)]


def _medium(medium: Medium) -> Json:
    if medium.mime == "application/pdf":
        return {"type": "input_file", **openai_fields.file(medium)}
    return {"type": "input_image", "image_url": openai_fields.data_url(medium), "detail": "auto"}


def _call(call: ToolCall) -> Json:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


class ResponsesReader:
    def __init__(self) -> None:
        self.finished = False
        self._text: list[str] = []
        self._items: list[Json] = []
        self._response: Json = {}
        self._gap = ""

    def feed(self, event: Json) -> str:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._text.append(self._gap + event["delta"])
                self._gap = ""
                return self._text[-1]
            case "response.output_item.done":
                # Only here is a reasoning item's encrypted content whole.
                self._items.append(event["item"])
                self._gap = "\n\n" if self._text else ""
            case "response.completed" | "response.incomplete":
                self._response = event["response"]
                self.finished = True
            case "response.failed":
                raise from_error(event["response"].get("error") or "")
        return ""

    def reply(self) -> ModelReply:
        # An item that was cut off may appear only in the last event.
        items = self._items + (self._response.get("output") or [])[len(self._items) :]
        parts = [part for item in items if item["type"] == "message" for part in item.get("content") or ()]
        stop = self._stop(parts)
        text = well_formed("".join(self._text or (part.get("text") or "" for part in parts)))
        counts = self._response.get("usage") or {}
        usage = openai_fields.usage(
            int(counts.get("input_tokens") or 0),
            int(counts.get("output_tokens") or 0),
            counts.get("input_tokens_details"),
        )
        if stop == "refused":
            return ModelReply(AssistantMessage(text), stop, usage)
        call_items = [item for item in items if item["type"] == "function_call"]
        calls = checked_calls(
            [(item.get("call_id") or "", item["name"], item.get("arguments") or "") for item in call_items],
            cut_off=stop == "length" and bool(call_items) and items[-1] is call_items[-1],
        )
        for item, call in zip(call_items, calls, strict=True):
            item.update(_call(call))
        whole = calls or (text.strip() and any(item["type"] == "message" for item in items))
        native = encode(_replayable(items)).decode() if whole else ""
        return ModelReply(AssistantMessage(text, calls, native), stop, usage)

    def _stop(self, parts: list[Json]) -> StopReason:
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
            return "refused"
        return "length" if self._response.get("status") == "incomplete" else "done"


def _replayable(items: list[Json]) -> list[Json]:
    """Reasoning is taken back only with its encrypted content, and with the item that followed it."""
    while items[-1]["type"] == "reasoning":
        items = items[:-1]
    if all(item.get("encrypted_content") for item in items if item["type"] == "reasoning"):
        return items
    # An item's id would point at the reasoning that is left out.
    others = (item for item in items if item["type"] != "reasoning")
    return [{key: value for key, value in item.items() if key != "id"} for item in others]
