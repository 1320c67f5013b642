"""Makes pictures through an endpoint that speaks OpenAI's `/images/generations`."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hydrant.plugin import (
    Call,
    Effect,
    Manifest,
    Positive,
    Registry,
    Secret,
    Settings,
    Tool,
    ToolError,
    Url,
    budgeted,
    keep_picture,
    request,
)

_MOST_BYTES = 30 * 10**6  # as base64


class ImageSettings(Settings, frozen=True):
    base_url: Url
    model: str
    api_key: Secret | None = None
    size: str = ""
    quality: str = ""
    ask_for_base64: bool = False  # OpenAI's models refuse that, and others send links without it
    seconds: Positive = 180
    price: Annotated[float, Meta(ge=0, le=1000)] = (
        0.25  # dollars for a picture, which the answer does not say
    )


MANIFEST = Manifest(
    name="images", version="1.0.0", interface=1, summary="Generates pictures.", settings=ImageSettings
)


class _Image(msgspec.Struct):
    b64_json: bytes | None = None


class _Images(msgspec.Struct):
    data: Annotated[list[_Image], Meta(min_length=1)]


def register(registry: Registry, settings: ImageSettings) -> None:
    async def generate_image(
        call: Call,
        prompt: Annotated[str, Meta(min_length=1, max_length=32_000)],
        size: Annotated[str, Meta(pattern=r"^(auto|[0-9]{2,4}x[0-9]{2,4})?$")] = "",
    ) -> str:
        """Generate or draw a picture from a description, send it to the user and save it.
        size is such as 1024x1024."""
        data = await _generate(call, settings, prompt, size or settings.size)
        return await keep_picture(call, "images", data, send=True)

    registry.add_tool(Tool(generate_image, Effect.OUTSIDE))


async def _generate(call: Call, settings: ImageSettings, prompt: str, size: str) -> bytes:
    body = {"model": settings.model, "prompt": prompt, "n": 1, "size": size, "quality": settings.quality}
    body["response_format"] = "b64_json" if settings.ask_for_base64 else ""
    key = settings.api_key and await call.services.references.resolve(settings.api_key)
    async with budgeted(call, settings.model, settings.price, settings.seconds) as bill:
        answer = await request(
            f"{settings.base_url.rstrip('/')}/images/generations",
            headers={"authorization": f"Bearer {key}"} if key else None,
            json={name: value for name, value in body.items() if value},
            seconds=settings.seconds,
            most=_MOST_BYTES,
        )
        if 400 <= answer.status < 500:
            bill.dollars = 0
    if answer.status != 200:
        said = answer.body.decode(errors="replace")
        raise ToolError(f"The image service answered {answer.status}: {said}")
    try:
        data = msgspec.json.decode(answer.body, type=_Images).data[0].b64_json
    except msgspec.DecodeError as error:
        raise ToolError(f"The image service's answer cannot be read: {error}.") from None
    if not data:
        raise ToolError("The image service sent no image data. The owner may need to set ask_for_base64.")
    return data
