"""Contenders whose arrays stay on a device. loopcast's go through `harness/`."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import Case, Math, Values
from race import Contender, RaceError

HARNESS = "libloopcast_bench.so"


@dataclass
class Resident:
    """A call on a device. Only the first brings its answer home, and that may come with a note."""

    run: Callable[[], Any]
    fetch: Callable[[], str | None]
    note: str | None = None

    def __call__(self) -> Any:
        result = self.run()
        if self.note is None:
            self.note = self.fetch() or ""
        return result


class Value(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        ("number", ctypes.c_double),
        ("is_float", ctypes.c_bool),
    )

    @staticmethod
    def of(value: Any) -> "Value":
        if value.ndim:
            return Value(start=value.ctypes.data, bytes=value.nbytes)
        return Value(number=float(value), is_float=value.dtype.kind == "f")


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    software: bool
    memory_bytes: int
    harness: Path

    @staticmethod
    def listed(entry: dict[str, Any], loopcast: Path) -> "Device":
        """From an entry of `loopcast devices --json`."""
        harness = loopcast.with_name(HARNESS)
        if not harness.exists():
            raise RaceError(f"there is no {harness}: build the package loopcast-bench along with loopcast-cli")
        return Device(entry["id"], entry["name"], entry["software"], entry.get("memory_bytes", 0), harness)

    def _library(self) -> ctypes.CDLL:
        library = ctypes.CDLL(str(self.harness))
        library.bench_bind.restype = library.bench_copier.restype = ctypes.c_void_p
        library.bench_call.restype, library.bench_fetch.restype = ctypes.c_double, ctypes.c_char_p
        return library

    def bind(self, case: Case, math: Math, arguments: Values, calls: int = 1, fenced: bool = False) -> Resident:
        """So many calls of loopcast's code, each waited for."""
        library, values = self._library(), (Value * len(arguments))(*map(Value.of, arguments.values()))
        texts = (text.encode() for text in (case.plain_source(), case.name, self.id))
        bound = ctypes.c_void_p(library.bench_bind(*texts, math == "fast", values, ctypes.c_size_t(len(values))))
        times = ctypes.c_size_t(calls)
        return Resident(lambda: library.bench_call(bound, times, fenced), lambda: library.bench_fetch(bound).decode())

    def loopcast(self, case: Case, math: Math, name: str | None = None) -> Contender:
        return Contender(name or math, case, lambda arguments: self.bind(case, math, arguments), math, is_ours=True)

    def copier(self, case: Case, size: int) -> Contender:
        """The driver's copy of so many bytes within the device."""

        def load(_: Values) -> Callable[[], Any]:
            library = self._library()
            copier = ctypes.c_void_p(library.bench_copier(self.id.encode(), ctypes.c_size_t(size)))
            return lambda: library.bench_copy(copier)

        return Contender("copy", case, load, math=None)
