"""The same work done by specialist libraries. Each is imported only in its own contender's process."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cases import Math, Values
from race import Loader
from rig import THREADS


def openblas_matmul(arguments: Values) -> Callable[[], Any]:
    os.environ["OPENBLAS_NUM_THREADS"] = str(THREADS)
    import scipy_openblas32

    library = Path(scipy_openblas32.get_lib_dir()) / scipy_openblas32.get_library(fullname=True)
    sgemm = ctypes.CDLL(str(library)).scipy_cblas_sgemm
    n, m, p = (int(arguments[name]) for name in "nmp")
    a, b, c = (ctypes.c_void_p(arguments[name].ctypes.data) for name in "abc")
    row_major, untransposed, one, zero = 101, 111, ctypes.c_float(1), ctypes.c_float(0)
    return lambda: sgemm(row_major, untransposed, untransposed, n, m, p, one, a, p, b, m, zero, c, m)


def halide_blur(arguments: Values) -> Callable[[], Any]:
    """Two separable passes in 16 bits, with pixels and channels as one dimension, a row at a time in cache."""
    os.environ["HL_NUM_THREADS"] = str(THREADS)
    import halide as hl

    def binomial(tap: Callable[[int], Any]) -> Any:
        return tap(-2) + tap(2) + (tap(-1) + tap(1)) * 4 + tap(0) * 6

    image = hl.ImageParam(hl.UInt(8), 2)
    i, y, strip, row = (hl.Var(name) for name in ("i", "y", "strip", "row"))
    width, height = image.width(), image.height()
    column, blurred = hl.Func("column"), hl.Func("blurred")
    inside = hl.clamp(hl.likely(i), 0, width - 1)
    column[i, y] = binomial(lambda dy: hl.cast(hl.UInt(16), image[inside, hl.clamp(y + dy, 0, height - 1)]))
    # The two pixels beyond each edge repeat it, channel by channel.
    edge = hl.RDom([hl.Range(0, 6)]).x
    column[edge - 6, y] = column[edge % 3, y]
    column[width + edge, y] = column[width - 3 + edge % 3, y]
    blurred[i, y] = hl.cast(hl.UInt(8), (binomial(lambda dx: column[i + 3 * dx, y]) + 128) >> 8)

    target = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.NoAsserts)
    lanes = target.natural_vector_size(hl.UInt(8))
    blurred.split(y, strip, row, 16).parallel(strip).vectorize(i, lanes)
    column.store_at(blurred, strip).compute_at(blurred, row).vectorize(i, lanes)
    for update in range(2):
        column.update(update).unroll(edge)
    pipeline = blurred.compile_to_callable([image], target)
    source, result = (hl.Buffer(arguments[name].reshape(arguments["h"], -1)) for name in ("in", "out"))
    return lambda: pipeline(source, result)


def numba_version(name: str, math: Math = "exact", takes_python_numbers: bool = False) -> Loader:
    """Numba tells the types of Python's own numbers fastest, but computes with them in 64 bits."""

    def load(arguments: Values) -> Callable[[], Any]:
        os.environ["BENCH_MATH"] = math
        import numba_kernels

        kernel = getattr(numba_kernels, name)
        passed = [it.item() if takes_python_numbers and not it.ndim else it for it in arguments.values()]
        return lambda: kernel(*passed)

    return load
