"""Filling the HTML templates. Everything put into one is escaped."""

import re
from typing import Any

import jinja2

from bci_online import __version__

_NONE = "\N{EN DASH}"
# From a word that holds a separator to the sentence's last one, since folders may hold spaces.
_FOLDERS = re.compile(r"\S*[\\/](?:(?:(?!\. ).)*[\\/])?")


def render(template: str, **values: Any) -> bytes:
    """Return a whole page."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("bci_online.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": _percent, "p": _p, "fixed": _fixed, "pathless": _pathless}
    pages.filters["scaled"] = _scaled
    page = pages.get_template(template).render(version=__version__, **values)
    return page.encode(errors="replace")


def _percent(share: float | tuple[float, float] | None) -> str:
    if isinstance(share, tuple):
        return f"{100 * share[0]:.1f}\N{EN DASH}{100 * share[1]:.1f}%"
    return _NONE if share is None else f"{100 * share:.1f}%"


def _p(value: float | None) -> str:
    return _NONE if value is None else f"{value:#.2g}"


def _fixed(value: float | None, digits: int = 2) -> str:
    return _NONE if value is None else f"{value:z.{digits}f}"


def _scaled(value: float | None, quantity: Any, sign: str = "") -> str:
    return _NONE if value is None else f"{value * quantity.scale:{sign}z.{quantity.digits}f}"


def _pathless(message: str) -> str:
    """Reduce the paths in a message to their last part, since a report is for sharing."""
    return _FOLDERS.sub("", message)
