"""A preallocated ring buffer, addressed by sample number."""

import numpy as np
from numpy.typing import DTypeLike


class RingBuffer:
    """Keeps the last ``capacity`` samples of an array whose last axis is time."""

    def __init__(self, shape: tuple[int, ...], capacity: int, dtype: DTypeLike = float) -> None:
        self._data = np.zeros((*shape, capacity), dtype)
        self._capacity = capacity
        self.count = 0

    @property
    def oldest(self) -> int:
        """The number of the oldest sample still held."""
        return max(0, self.count - self._capacity)

    def write(self, block: np.ndarray) -> None:
        """Append up to ``capacity`` samples."""
        start, length = self.count % self._capacity, block.shape[-1]
        fits = min(length, self._capacity - start)
        self._data[..., start : start + fits] = block[..., :fits]
        if fits < length:
            self._data[..., : length - fits] = block[..., fits:]
        self.count += length

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return samples ``start`` to ``stop``, as a view where they are in one piece."""
        if not self.oldest <= start <= stop <= self.count:
            raise IndexError(f"Samples {start} to {stop} are not in the buffer.")
        first = start % self._capacity
        overhang = first + stop - start - self._capacity
        if overhang <= 0:
            return self._data[..., first : first + stop - start]
        return np.concatenate((self._data[..., first:], self._data[..., :overhang]), axis=-1)
