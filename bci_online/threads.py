"""The one limit on numerical libraries' threads."""

import contextlib
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Any


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The matrices are so small that more threads would only wait for each other."""
    import scipy.linalg  # noqa: F401 - a BLAS that is loaded later would escape the limit

    with _pools(len(sys.modules)).limit(limits=1), contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


@lru_cache(1)
def _pools(n_modules: int) -> Any:
    """Looking for the libraries is slow, and only an import can bring a new one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
