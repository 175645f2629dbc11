"""The caps that come with the package."""

from pathlib import Path

from bci_online.errors import UserError

CAPS = Path(__file__).with_name("cap_files")


def cap_names() -> list[str]:
    """Return what ``--cap`` takes, besides a file."""
    return sorted(path.stem for path in CAPS.glob("*.toml"))


def cap_file(cap: str) -> Path:
    """Return the file of a bundled cap, or else the file that is named."""
    name = "-".join(cap.lower().replace("_", " ").split())
    if name in cap_names():
        return CAPS / f"{name}.toml"
    if (path := Path(cap).expanduser()).is_file():
        return path
    raise UserError(f"There is no cap {cap!r}. Give a cap file, or {', '.join(cap_names())}.")
