"""NVIDIA's libraries: finding them, and the same work done by cuBLAS and CuPy."""

import ctypes
import ctypes.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cases import Case, Values
from race import RaceError
from resident import Resident


def libraries(name: str) -> list[str]:
    """The copies of a library that pip or a toolkit has installed."""
    wheels = [file for folder in sys.path for file in Path(folder).glob(f"nvidia/*/lib/lib{name}.so.*")]
    toolkits = Path("/usr/local").glob(f"cuda*/lib64/lib{name}.so.*")
    return [str(file) for file in (*sorted(wheels, reverse=True), ctypes.util.find_library(name), *toolkits) if file]


def heat(it: dict[str, Any]) -> None:
    u = it["u"]
    for _ in range(it["steps"]):
        it["next"][1:-1, 1:-1] = 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u[1:-1, 1:-1] = it["next"][1:-1, 1:-1]


# Plain array expressions, as a user of CuPy would first write them.
CUPY: dict[str, Callable[[Any, dict[str, Any]], Any]] = {
    "saxpy": lambda cupy, it: cupy.add(it["a"] * it["x"], it["y"], out=it["y"]),
    "heat": lambda _, it: heat(it),
    "transpose": lambda cupy, it: cupy.copyto(it["t"], it["a"].T),
    "distance": lambda _, it: float(((it["x"] - it["y"]) ** 2).sum()),
    "matmul": lambda cupy, it: cupy.matmul(it["a"], it["b"], out=it["c"]),
}


def with_cupy(ordinal: int, case: Case, arguments: Values) -> Resident:
    import cupy

    card = cupy.cuda.Device(ordinal)
    card.use()
    there = {name: cupy.asarray(value) if value.ndim else value.item() for name, value in arguments.items()}

    def run() -> Any:
        result = CUPY[case.name](cupy, there)
        card.synchronize()
        return result

    def fetch() -> None:
        for name in case.written():
            arguments[name][...] = cupy.asnumpy(there[name])

    return Resident(run, fetch)


def call(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise RaceError(f"{function.__name__} gave error {status}")


def with_cublas(ordinal: int, library: str, arguments: Values) -> Resident:
    """Its default mode keeps to single precision, and leaves the tensor cores alone."""
    cuda, cublas = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(library)
    card, context, handle = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
    call(cuda.cuInit, 0)
    call(cuda.cuDeviceGet, ctypes.byref(card), ordinal)
    call(cuda.cuDevicePrimaryCtxRetain, ctypes.byref(context), card)
    call(cuda.cuCtxPushCurrent_v2, context)
    call(cublas.cublasCreate_v2, ctypes.byref(handle))

    def on_host(name: str) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
        return ctypes.c_void_p(arguments[name].ctypes.data), ctypes.c_size_t(arguments[name].nbytes)

    def upload(name: str) -> ctypes.c_void_p:
        address, (start, size) = ctypes.c_void_p(), on_host(name)
        call(cuda.cuMemAlloc_v2, ctypes.byref(address), size)
        call(cuda.cuMemcpyHtoD_v2, address, start, size)
        return address

    (n, m, p), (a, b, c) = (int(arguments[name]) for name in "nmp"), map(upload, "abc")
    untransposed, one, zero = 0, ctypes.pointer(ctypes.c_float(1)), ctypes.pointer(ctypes.c_float(0))

    def run() -> None:
        # cuBLAS goes by columns, so it is asked for the transposed product.
        call(cublas.cublasSgemm_v2, handle, untransposed, untransposed, m, n, p, one, b, m, a, p, zero, c, m)
        call(cuda.cuCtxSynchronize)

    start, size = on_host("c")
    return Resident(run, lambda: call(cuda.cuMemcpyDtoH_v2, start, c, size))
