"""Arrays that stay where they were last used."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._native import Storage


class Buffer(Storage):
    """An array that moves to the device that needs it, and stays there. Calls on it keep their order."""

    def __new__(cls, values: ArrayLike, dtype: DTypeLike | None = None) -> "Buffer":  # noqa: PYI034 - Python 3.10 has no Self
        """A copy of some values."""
        array = np.asarray(values, dtype)
        buffer = cls.zeros(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    @classmethod
    def zeros(cls, shape: int | Sequence[int], dtype: DTypeLike) -> "Buffer":
        sizes = [operator.index(size) for size in np.atleast_1d(shape).tolist()]
        if min(sizes, default=0) < 0:
            raise ValueError(f"the shape {shape} has a negative size")
        return Storage.__new__(cls, sizes, np.dtype(dtype))

    def numpy(self) -> NDArray[Any]:
        """A copy of its values, once the calls that write them are over."""
        array = np.empty(self.shape, self.dtype)
        self._exchange(array, True)
        return array

    def write(self, values: ArrayLike) -> None:
        """Replaces all its values, once the calls that use them are over."""
        array = np.asarray(values).astype(self.dtype, casting="same_kind", copy=False)
        self._exchange(np.ascontiguousarray(np.broadcast_to(array, self.shape)), False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Buffer's values can only be copied")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self.numpy(),)

    def __repr__(self) -> str:
        return f"<loopcast.Buffer {self.shape} of {self.dtype}>"
