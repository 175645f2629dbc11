"""The one exception that is shown to users without a traceback."""

from importlib.util import find_spec


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Say how to install an optional dependency that is missing."""
    if find_spec(module) is None:
        raise UserError(
            f"{purpose} needs {module}, which is not installed. "
            f'In the folder of bci-online\'s source, run: pip install ".[{extra}]"'
        )
