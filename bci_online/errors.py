"""The one exception that is shown to users without a traceback."""

import sys
from importlib.util import find_spec
from pathlib import Path


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Say how to install an optional dependency that is missing."""
    if find_spec(module) is None:
        raise UserError(f"{purpose} needs {module}, which is not installed. {_remedy(extra)}")


def _remedy(extra: str) -> str:
    """uv and pipx keep a program in an environment of its own, which plain pip doesn't reach."""
    from importlib.metadata import requires

    if Path(sys.prefix, "uv-receipt.toml").exists():
        command = f'uv pip install --python "{sys.executable}"'
    elif Path(sys.prefix, "pipx_metadata.json").exists():
        command = "pipx inject bci-online"
    else:
        return f'In the folder of bci-online\'s source, run: pip install ".[{extra}]"'
    listed = (line.partition(";") for line in requires("bci-online") or ())
    needed = [name.strip() for name, _, marker in listed if f'"{extra}"' in marker]
    return " ".join(
        ["Run:", command, *(f'"{name}"' for name in needed if "bci-online" not in name)]
    )
