"""The runner's threads never keep it alive."""

from __future__ import annotations

import threading
from collections.abc import Callable


def in_background(function: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()
