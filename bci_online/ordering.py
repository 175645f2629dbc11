"""Sorting names as people expect."""

import re


def natural_order(name: str) -> str:
    """Return a sort key that puts run2 before run10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
