"""Lets what is stored for a video follow it to another key. Every step can be repeated, as it is after a crash."""

from archive.carry_over.belongings import Belongings, download_assets, find_belongings, keep_replaced
from archive.carry_over.transfer import carry_to, finish_move, finish_moves, withdraw_from

__all__ = [
    "Belongings",
    "carry_to",
    "download_assets",
    "find_belongings",
    "finish_move",
    "finish_moves",
    "keep_replaced",
    "withdraw_from",
]
