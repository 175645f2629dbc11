"""The ring buffer."""

import numpy as np


class RingBuffer:
    """Keeps the last ``capacity`` samples of an array whose last axis is time.

    With ``by_sample``, each sample's values lie together in memory, so that BLAS can read every
    n-th sample without a copy. The ring's first eighth is repeated after its end, so that an epoch
    which goes round needs no copy either.
    """

    def __init__(self, shape: tuple[int, ...], capacity: int, by_sample: bool = False) -> None:
        self._capacity, self._size = capacity, capacity + capacity // 8
        if by_sample:
            self._data = np.moveaxis(np.zeros((self._size, *shape)), 0, -1)
        else:
            self._data = np.zeros((*shape, self._size))
        self.count = 0

    @property
    def oldest(self) -> int:
        """The number of the oldest sample still held."""
        return max(0, self.count - self._capacity)

    def write(self, block: np.ndarray) -> None:
        """Append up to ``capacity`` samples."""
        start, length = self.count % self._capacity, block.shape[-1]
        for at in (start - self._capacity, start, start + self._capacity):
            if -length < at < self._size:
                first, stop = max(at, 0), min(at + length, self._size)
                self._data[..., first:stop] = block[..., first - at : stop - at]
        self.count += length

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return samples ``start`` to ``stop``, as a view where they are in one piece."""
        if not self.oldest <= start <= stop <= self.count:
            raise IndexError(f"Samples {start} to {stop} are not in the buffer.")
        return self.peek(start, stop)

    def peek(self, start: int, stop: int) -> np.ndarray:
        """Return whatever lies at those samples' places, whether or not they have come."""
        first = start % self._capacity
        end = first + stop - start
        if end <= self._size:
            return self._data[..., first:end]
        parts = self._data[..., first : self._capacity], self._data[..., : end - self._capacity]
        return np.concatenate(parts, axis=-1)
