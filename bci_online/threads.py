"""The one limit on numerical libraries' threads."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The matrices are so small that more threads would only wait for each other."""
    import scipy.linalg  # noqa: F401 - a BLAS that is loaded later would escape the limit
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
