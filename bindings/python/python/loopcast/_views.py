"""Calls with arrays that C cannot use where they are: strided, transposed or unaligned ones, structs, and rows."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._buffer import Buffer
from ._native import CompileError, Function


@dataclass
class _Argument:
    position: int
    about: str
    array: NDArray[Any]
    dtype: np.dtype[Any]
    is_written: bool
    is_rows: bool

    def is_same_view(self, other: "_Argument") -> bool:
        mine, theirs = (it.array.__array_interface__ for it in (self, other))
        is_alike = all(mine[key] == theirs[key] for key in ("shape", "strides", "descr"))
        return is_alike and mine["data"][0] == theirs["data"][0] and self.is_rows == other.is_rows

    def is_in_place(self) -> bool:
        is_aligned = self.array.ctypes.data % math.gcd(self.dtype.itemsize, 8) == 0
        return self.array.flags.c_contiguous and is_aligned and not self.is_rows

    def as_declared(self, block: NDArray[Any]) -> NDArray[Any]:
        """A contiguous block of its shape, as elements of the parameter's type."""
        has_numbers_last = block.dtype.names is None and self.dtype.names is not None
        shape = block.shape[:-1] if has_numbers_last else block.shape
        return block.reshape(-1).view(self.dtype).reshape(shape)


def _leaves(dtype: np.dtype[Any], start: int = 0) -> list[tuple[int, np.dtype[Any]]]:
    """The offset and type of each number in an element."""
    if dtype.subdtype:
        inner, shape = dtype.subdtype
        return [leaf for at in range(math.prod(shape)) for leaf in _leaves(inner, start + at * inner.itemsize)]
    if dtype.fields:
        return [leaf for field in dtype.fields.values() for leaf in _leaves(field[0], start + field[1])]
    return [(start, dtype)]


def _check(it: _Argument) -> None:
    given, wanted = it.array.dtype, it.dtype
    if given.names is None and wanted.names is not None and it.array.ndim > 0:
        # A struct of numbers that are all alike may be the last dimension.
        given = np.dtype((given, it.array.shape[-1:]))
    if given.itemsize != wanted.itemsize or _leaves(given) != _leaves(wanted):
        raise TypeError(f"{it.about} takes an array of {wanted}, not of {it.array.dtype}; convert it with astype")
    if it.is_written and not it.array.flags.writeable:
        raise ValueError(f"{it.about} is written, but the array is read-only")


def _overlaps_itself(array: NDArray[Any]) -> bool:
    reach = array.itemsize
    for stride, size in sorted((abs(stride), size) for stride, size in zip(array.strides, array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += stride * (size - 1)
    return False


def _entangled(arguments: list[_Argument]) -> _Argument | None:
    """One that is written, and whose stores a copy of some array would miss."""
    for it in (it for it in arguments if it.is_written):
        others = [other for other in arguments if not it.is_same_view(other)]
        copied = [other for other in others if not (it.is_in_place() and other.is_in_place())]
        if _overlaps_itself(it.array) or any(np.shares_memory(it.array, other.array) for other in copied):
            return it
    return None


def call(function: Function, values: list[Any], wishes: tuple[bool, bool]) -> Any:
    arguments = [
        _Argument(position, about, np.asarray(value), dtype, is_written, is_rows)
        for position, (value, (about, dtype, is_written, is_rows)) in enumerate(
            zip(values, function._parameters(), strict=True)
        )
        if dtype is not None and isinstance(value, np.ndarray)
    ]
    for it in arguments:
        _check(it)
    if entangled := _entangled(arguments):
        return _call_through_map(function, values, arguments, entangled, wishes)

    blocks: dict[int, NDArray[Any] | Buffer] = {}
    for it in arguments:
        twin = next(other for other in arguments if other.is_same_view(it))
        if twin.position not in blocks:
            blocks[twin.position] = (
                Buffer(it.array) if it.is_rows else it.array if it.is_in_place() else it.array.copy()
            )
        block = blocks[it.position] = blocks[twin.position]
        values[it.position] = block if isinstance(block, Buffer) else it.as_declared(block)
    result = function._call(values, wishes)
    for it in arguments:
        if it.is_written and not it.is_in_place():
            it.array[...] = blocks[it.position]
    return result


@functools.lru_cache(maxsize=32)
def _scattered(function: Function, grain: int) -> Function:
    return function._scattered(grain)


def _call_through_map(
    function: Function, values: list[Any], arguments: list[_Argument], entangled: _Argument, wishes: tuple[bool, bool]
) -> Any:
    """Runs it in order on the arrays themselves. It is given stand-ins, and a map from those to each element."""
    trouble = f"{entangled.about} overlaps itself or another array, and one of them is not contiguous"
    if any(it.is_rows for it in arguments):
        raise ValueError(f"{trouble}; pass a copy")
    grain = math.gcd(*(it.array.itemsize for it in arguments))
    try:
        scattered = _scattered(function, grain)
    except CompileError as cause:
        raise ValueError(f"{trouble}, and a part of the function has no checks; pass a copy") from cause

    alignment = math.lcm(grain, 16)
    starts = np.cumsum([0, *(it.array.nbytes + alignment - it.array.nbytes % alignment for it in arguments)])
    arena, addresses = np.empty(starts[-1], np.uint8), np.zeros(starts[-1] // grain, np.int64)
    for it, start in zip(arguments, starts, strict=False):
        array, shape = it.array, (*it.array.shape, it.array.itemsize // grain)
        own = addresses[start // grain :][: math.prod(shape)].reshape(shape)
        own += array.ctypes.data
        for indices, stride in zip(np.indices(shape, sparse=True), (*array.strides, grain), strict=True):
            own += indices * stride
        values[it.position] = it.as_declared(arena[start:][: array.nbytes].view(array.dtype).reshape(array.shape))
    return scattered._call([*values, arena.ctypes.data, arena.nbytes, addresses.ctypes.data], wishes)
