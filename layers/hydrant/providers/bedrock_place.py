"""Where a model on Amazon Bedrock is reached."""

import os
import re

from botocore.exceptions import BotoCoreError
from botocore.session import Session

from hydrant.config.embeddings import EmbeddingConfig
from hydrant.config.models import ModelConfig
from hydrant.domain.errors import ConfigError

NO_CREDENTIALS = "no usable AWS credentials were found; sign in to AWS, or set api_key"


def place_of(config: ModelConfig | EmbeddingConfig) -> tuple[str, str]:
    """The region and the base URL."""
    region = _region(config)
    return region, config.base_url or f"https://bedrock-runtime.{region}.amazonaws.com"


def _region(config: ModelConfig | EmbeddingConfig) -> str:
    if config.region:
        return config.region
    if arn := re.match(r"arn:[^:]+:bedrock:([a-z0-9-]+):", config.model):
        return arn[1]
    try:
        region = os.environ.get("AWS_REGION") or Session().get_config_variable("region")
    except BotoCoreError as error:
        raise ConfigError(f"The AWS configuration cannot be read: {error}") from None
    if not region:
        raise ConfigError("A Bedrock model needs a region. Set its `region`, or AWS_REGION.")
    return str(region)
