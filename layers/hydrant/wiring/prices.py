"""Gives a model its list price and its window, from the data in genai-prices. Nothing is fetched."""

import contextlib
import importlib.util
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hydrant.backends.embedded import files
from hydrant.config.models import LongRates, ModelConfig, Price
from hydrant.config.schema import Config
from hydrant.domain.records import Record, encode
from hydrant.wiring.models import vendor_of

_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


class _Listing(Record, frozen=True):
    price: Price | None = None
    until: float | None = None  # when an announced price takes over
    window: int | None = None
    input: float | None = None  # all that an embedding model has


class _Cache(Record, frozen=True):
    release: int
    listings: dict[str, _Listing]


def priced(config: Config, home: Path | None = None) -> Config:
    """The library is slow to import, so what it says is kept in `home`, if that is given."""
    look_up: Callable[[str, str], _Listing] = partial(_remembered, home / "prices.json") if home else _listing

    def complete(model: ModelConfig) -> ModelConfig:
        if (model.price and model.window) or not (vendor := vendor_of(model)):
            return model
        listed = look_up(vendor, model.model.rpartition("/")[2])  # a Bedrock ARN ends in the id
        return replace(model, price=model.price or listed.price, listed_window=listed.window)

    if (model := config.embeddings) and model.price is None and (vendor := vendor_of(model)):
        listing = look_up(vendor, model.model.rpartition("/")[2])
        config = replace(config, embeddings=replace(model, price=listing.input))
    return replace(config, models={name: complete(model) for name, model in config.models.items()})


def _remembered(path: Path, vendor: str, model: str) -> _Listing:
    # The time of its installation tells one release of the library from the next, without importing it.
    spec = importlib.util.find_spec("genai_prices")
    assert spec and spec.origin
    release = Path(spec.origin).stat().st_ctime_ns
    try:
        cache = msgspec.json.decode(path.read_bytes(), type=_Cache)
    except (OSError, msgspec.DecodeError):
        cache = _Cache(release, {})
    known, name = cache.listings if cache.release == release else {}, f"{vendor}/{model}"
    if name not in known or ((until := known[name].until) and until <= time.time()):
        known[name] = _listing(vendor, model)
        with contextlib.suppress(OSError):
            files.replace(path, encode(_Cache(release, known)))
    return known[name]


def _listing(vendor: str, model: str) -> _Listing:
    from genai_prices import Usage, calc_price
    from genai_prices.types import StartDateConstraint, TieredPrices

    now = datetime.fromtimestamp(time.time(), UTC)
    try:
        found = calc_price(Usage(), model, provider_id=vendor, genai_request_timestamp=now)
    except LookupError:
        return _Listing()
    changes = [
        datetime.combine(each.constraint.start_date, datetime.min.time(), UTC).timestamp()
        for each in (found.model.prices if isinstance(found.model.prices, list) else ())
        if isinstance(each.constraint, StartDateConstraint) and not each.constraint.active(now)
    ]
    base: dict[str, float] = {}
    dearest: dict[str, float] = {}
    starts: list[int] = []
    for field in _RATES:
        name, rate = field.removesuffix("_mtok"), getattr(found.model_price, field)
        if isinstance(rate, TieredPrices):
            base[name] = float(rate.base)
            dearest[name] = float(max(rate.base, *(tier.price for tier in rate.tiers)))
            starts += (tier.start for tier in rate.tiers)
        elif rate is not None:
            base[name] = dearest[name] = float(rate)
    price = None
    if base.keys() >= {"input", "output"}:
        price = Price(**base, long=LongRates(**dearest, above=min(starts)) if starts else None)
    return _Listing(price, min(changes, default=None), found.model.context_window, base.get("input"))
