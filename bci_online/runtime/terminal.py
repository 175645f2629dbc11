"""Showing a session in the terminal."""

import re
import sys

import click

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Return text with the control characters that could steer a terminal spelled out."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str, colour: str | None = None, bold: bool | None = None) -> None:
    """Print a line of plain text."""
    click.echo(click.style(printable(text), colour, bold=bold), sys.stdout)
