from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

VERSION: str

class Error(RuntimeError):
    """A failure that loopcast reports. Arguments that do not fit raise `TypeError` or `ValueError` instead."""

class CompileError(Error):
    """A source cannot be read or compiled."""

class CheckError(Error):
    """A function used an index that is out of bounds, or divided an integer by zero."""

class DeviceError(Error):
    """A device has failed, or could not take a loop in strict mode."""

@final
class Launch:
    """The launches of one loop on one device."""

    file: str
    line: int
    device: str
    iterations: int
    times: int
    fallback: str | None
    """Why it did not run on the device that was named."""

@final
class Outcome:
    value: Any
    """What a plain call returns."""
    seconds: float
    launches: list[Launch]

@final
class Fence:
    """The end of an enqueued call."""

    is_reached: bool
    def wait(self) -> Outcome: ...

@final
class Function:
    """A compiled function. Sizes that follow from shapes may be left out, and so may outputs, which are then made."""

    __name__: str
    unchecked: str | None
    """Why a part of it was left to the C compiler, and so has no checks."""
    def __call__(self, *arguments: Any, **named: Any) -> Any:
        """Gives its result and the outputs that it made: `None`, one value, or a tuple."""
    def run(self, *arguments: Any, **named: Any) -> Outcome:
        """Calls it, and says where its loops ran."""
    def enqueue(self, *arguments: Any, **named: Any) -> Fence:
        """Starts a call on buffers, after those that they must wait for."""
    def _parameters(self) -> list[tuple[str, np.dtype[Any] | None, bool, bool]]: ...
    def _call(self, values: list[Any], wishes: tuple[bool, bool]) -> Any: ...
    def _scattered(self, grain: int) -> Function: ...

class Storage:
    def __new__(cls, shape: list[int], dtype: np.dtype[Any]) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def _exchange(self, array: NDArray[Any], fills_array: bool) -> None: ...

@final
class Source:
    @staticmethod
    def read(file: str, flags: list[str], math: str) -> Source: ...
    @staticmethod
    def from_text(text: str, math: str) -> Source: ...
    def names(self) -> list[str]: ...
    def compile(self, name: str, on: str | None, recipe: object) -> Function: ...
    def explain(self, name: str | None) -> str: ...

def builtin(name: str, math: str, on: str | None, recipe: object) -> Function: ...
def builtins() -> list[str]: ...
def devices() -> list[tuple[str, str, bool]]: ...
def main(arguments: list[str]) -> int: ...
