"""Coins as text and as whole wei, with no rounding either way."""

import re

from hydrant.plugin import ToolError

DECIMALS = 18
PATTERN = rf"[0-9]{{1,30}}(\.[0-9]{{1,{DECIMALS}}})?"


def to_wei(coins: str) -> int:
    if not re.fullmatch(PATTERN, coins):
        raise ToolError(f'Write the amount as a plain decimal, such as "1.5", with up to {DECIMALS} places.')
    whole, _, fraction = coins.partition(".")
    return int(whole + fraction.ljust(DECIMALS, "0"))


def to_coins(wei: int) -> str:
    whole, fraction = divmod(wei, 10**DECIMALS)
    return f"{whole}.{fraction:0{DECIMALS}}".rstrip("0").rstrip(".")
