"""Using this machine's cores for work on data that is too large to copy."""

import math
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Done = TypeVar("Done")
_MOST_WORKERS = 8
_LARGE_MATRIX = 100  # rows, from which a thread costs less than it saves
_inherited: list[Any] = []  # in a forked worker: the work, and its items


@contextmanager
def side_by_side(
    work: Callable[[Item], Done], items: Sequence[Item], n_workers: int | None = None
) -> Iterator[Iterator[Done]]:
    """Give the results in order. ``work`` must return all that it does, and change nothing.

    Forked workers share the data and start at once. Where forking isn't safe, threads do the work.
    """
    n_workers = min(n_workers or _n_cores(), len(items))
    if n_workers < 2 or _inherited:
        yield map(work, items)
        return
    pool: Executor
    if forks():
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(n_workers, context, _inherit, (work, items))
        results = pool.map(_work_on, range(len(items)))
    else:
        pool = ThreadPoolExecutor(n_workers)
        results = pool.map(work, items)
    try:
        yield results
    finally:
        pool.shutdown(cancel_futures=True)


def matrix_by_matrix(work: Callable[..., np.ndarray], *stacks: np.ndarray) -> np.ndarray:
    """Return ``work`` of stacks of matrices. Large ones go to threads, which changes no bit."""
    if stacks[-1].shape[-1] < _LARGE_MATRIX:
        return work(*stacks)
    shape = np.broadcast_shapes(*(stack.shape[:-2] for stack in stacks))
    if math.prod(shape) < 2:
        return work(*stacks)
    whole = [np.broadcast_to(stack, shape + stack.shape[-2:]) for stack in stacks]
    with ThreadPoolExecutor(_n_cores()) as pool:  # LAPACK lets other threads run
        done = pool.map(lambda at: work(*(stack[at] for stack in whole)), np.ndindex(shape))
        results = np.array(list(done))
    return results.reshape(shape + results.shape[1:])


def _n_cores() -> int:
    return min(os.cpu_count() or 1, _MOST_WORKERS)


def forks() -> bool:
    """Whether the workers are processes of their own."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _inherit(work: Callable[[Any], Any], items: Sequence[Any]) -> None:
    import ctypes
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG: end when the parent does
    _inherited.extend((work, items))


def _work_on(number: int) -> Any:
    work, items = _inherited
    return work(items[number])
