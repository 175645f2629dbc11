"""What a cached result depends on besides its data: this program's code, and the libraries."""

import hashlib
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

_LIBRARIES = ("mne", "moabb", "numpy", "pyriemann", "scikit-learn", "scipy", "torch")


def library_versions() -> dict[str, str]:
    """Return the versions of those that are installed."""
    return {name: found.version for name in _LIBRARIES for found in distributions(name=name)}


@cache
def code_version() -> str:
    """Return a hash of this program's source and of the libraries' versions."""
    digest = hashlib.sha256(repr(library_versions()).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
