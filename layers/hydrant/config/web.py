"""Fetching and searching."""

from typing import Annotated, Literal

from msgspec import Meta

from hydrant.config.sections import (
    Invalid,
    Secret,
    Section,
    Url,
    like,
)


class SearchSource(Section, frozen=True):
    provider: Literal["tavily", "exa", "brave", "searxng"]
    api_key: Secret | None = None
    url: Url | None = None

    def __post_init__(self) -> None:
        if self.provider == "brave" and not self.api_key:
            raise Invalid("needs api_key")
        if self.provider == "searxng" and not self.url:
            raise Invalid("needs url, such as http://127.0.0.1:8888/search")


class WebConfig(Section, frozen=True):
    enabled: bool = True
    private_hosts: tuple[
        Annotated[str, like(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?", "HOST or HOST:PORT")], ...
    ] = ()
    max_megabytes: Annotated[int, Meta(gt=0, le=50)] = 20
    seconds: Annotated[int, Meta(gt=0, le=60)] = 30
    search: tuple[SearchSource, ...] = (SearchSource(provider="tavily"), SearchSource(provider="exa"))

    def __post_init__(self) -> None:
        if len(self.search) > 4:  # each may take `seconds`, within one step
            raise Invalid("can list at most four services", "search")
