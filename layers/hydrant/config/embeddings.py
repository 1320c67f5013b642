"""The `embeddings` section of hydrant.yaml."""

from typing import Annotated, Literal

from msgspec import Meta

from hydrant.config.sections import Dollars, Invalid, Name, Secret, Section, Url

MAX_DIMENSIONS = 8192


class EmbeddingConfig(Section, frozen=True):
    provider: Literal["openai", "openai-compatible", "google", "bedrock"]
    model: Annotated[str, Meta(min_length=1)]
    base_url: Url | None = None
    api_key: Secret | None = None
    region: Name | None = None
    dimensions: Annotated[int, Meta(gt=0, le=MAX_DIMENSIONS)] | None = None
    price: Dollars | None = None  # per million tokens
    # Some models, such as E5 and Nomic's, are trained to be told which of the two a text is.
    query_prefix: Annotated[str, Meta(max_length=200)] = ""
    passage_prefix: Annotated[str, Meta(max_length=200)] = ""

    def __post_init__(self) -> None:
        if self.provider == "openai-compatible" and not self.base_url:
            raise Invalid("needs base_url, such as http://127.0.0.1:11434/v1")
        if self.provider == "bedrock" and "titan-embed-text" not in self.model:
            raise Invalid("must be a Titan text model, such as amazon.titan-embed-text-v2:0", "model")
