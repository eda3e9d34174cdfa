"""Finding functions and devices."""

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from . import _native
from ._native import Function

Math = Literal["exact", "fast"]
"""With `fast`, sums may be reordered, multiplies and adds fused, and library functions approximated."""


class _Recipe(NamedTuple):
    """All that another process needs to load a source again."""

    file: str | None
    text: str
    flags: tuple[str, ...]
    on: str | None
    math: Math
    folder: str


class Module:
    """The functions of a source, as attributes. Each is compiled when it is first used, or found in the cache."""

    def __init__(self, recipe: _Recipe) -> None:
        self.__recipe = recipe
        if recipe.file is None:
            self.__source = _native.Source.from_text(recipe.text, recipe.math)
        else:
            is_here = os.getcwd() == recipe.folder
            file = recipe.file if is_here else os.path.join(recipe.folder, recipe.file)
            self.__source = _native.Source.read(file, list(recipe.flags), recipe.math)
        self.__functions: dict[str, Function] = {}

    def __getitem__(self, name: str) -> Function:
        """A function, even one that is called `explain`."""
        if name not in self.__functions:
            recipe = (_function_of, (self.__recipe, name))
            self.__functions.setdefault(name, self.__source.compile(name, self.__recipe.on, recipe))
        return self.__functions[name]

    def __getattr__(self, name: str) -> Function:
        if name.startswith(("__", "_Module__")):
            raise AttributeError(name)
        return self.__dict__.setdefault(name, self[name])

    def __dir__(self) -> list[str]:
        return ["explain", *self.__source.names()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _module_of, (self.__recipe,)

    def explain(self, name: str | None = None) -> str:
        """Says which loops of a function, or of all, are parallel, why the others are not, and what was done."""
        return self.__source.explain(name)


@functools.cache
def _module_of(recipe: _Recipe) -> Module:
    return Module(recipe)


def _function_of(recipe: _Recipe, name: str) -> Function:
    return _module_of(recipe)[name]


def load(
    file: str | os.PathLike[str],
    *,
    on: str | None = None,
    math: Math = "exact",
    include: Iterable[str | os.PathLike[str]] = (),
    define: Mapping[str, object] | None = None,
) -> Module:
    """Reads a `.c`, `.java` or `.rs` file.

    `on` names devices, such as `cuda` or `cpu,opencl`; without it, `LOOPCAST_ON` does, or else they are `auto`.
    `include` and `define` are C's `-I` and `-D`.
    """
    folders = [include] if isinstance(include, str) else include
    flags = [f"-I{os.path.abspath(folder)}" for folder in folders]
    flags += [f"-D{name}={value}" for name, value in (define or {}).items()]
    return Module(_Recipe(os.fspath(file), "", tuple(flags), on, math, os.getcwd()))


def from_source(text: str, *, on: str | None = None, math: Math = "exact") -> Module:
    """As `load`, for the text of a C file."""
    return Module(_Recipe(None, text, (), on, math, ""))


def builtin(name: str, *, on: str | None = None, math: Math = "exact") -> Function:
    """One of `builtins()`. It needs no C compiler."""
    return _builtin(name, on, math)


@functools.cache
def _builtin(name: str, on: str | None, math: Math) -> Function:
    return _native.builtin(name, math, on, (_builtin, (name, on, math)))


def builtins() -> list[str]:
    """The names that `builtin` takes."""
    return _native.builtins()


@dataclass(frozen=True)
class Device:
    id: str
    """What `on` takes."""
    name: str
    software: bool
    """Whether it is a CPU or a simulator that stands in for a GPU."""


def devices() -> list[Device]:
    """The CPU, and then the others. It loads their drivers."""
    return [Device(*it) for it in _native.devices()]
