"""The section on OpenCL: beside hand-written kernels, CLBlast and a raw launch."""

import ctypes
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cases import FOLDER, Case, Values
from race import Contender, Outcome, RaceError
from report import Table, figure, milliseconds, summary, times
from resident import Device, Resident
from rig import Rig

LAUNCHES = 200
MATMUL_SIZES = (600, 1024)

Dispatches = list[tuple[str, tuple[int, ...]]]
"""Kernels and their work-items. Each takes all of its case's arguments, and the platform picks the groups."""

HAND_WRITTEN: dict[str, Callable[[Values], Dispatches]] = {
    "saxpy": lambda it: [("saxpy", (it["n"],))],
    "heat": lambda it: [(name, (it["n"] - 2,) * 2) for _ in range(it["steps"]) for name in ("spread", "copy_back")],
    "blur": lambda it: [("blur", (it["w"], it["h"]))],
    "mandelbrot": lambda it: [("mandelbrot", (it["w"], it["h"]))],
    "nbody": lambda it: [("nbody", (it["n"],))],
    "spmv": lambda it: [("spmv", (it["rows"],))],
}


class Session:
    """A case's arguments on a device, through PyOpenCL, which only a contender's own process imports."""

    def __init__(self, device: Device, case: Case, arguments: Values) -> None:
        import pyopencl as cl

        found = (it for platform in cl.get_platforms() for it in platform.get_devices())
        self.cl, self.case, self.arguments = cl, case, arguments
        self.context = cl.Context([next(it for it in found if it.name.strip() == device.name)])
        self.queue = cl.CommandQueue(self.context)
        self.passed = {
            name: cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value) if value.ndim else value
            for name, value in arguments.items()
        }

    def kernels(self) -> dict[str, Any]:
        program = self.cl.Program(self.context, (FOLDER / "opencl" / f"{self.case.name}.cl").read_text()).build()
        kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        for kernel in kernels.values():
            kernel.set_args(*self.passed.values())
        return kernels

    def resident(self, enqueue: Callable[[], Any]) -> Resident:
        def run() -> None:
            enqueue()
            self.queue.finish()

        def fetch() -> None:
            for name in self.case.written():
                self.cl.enqueue_copy(self.queue, self.arguments[name], self.passed[name])

        return Resident(run, fetch)


def by_hand(device: Device, case: Case, arguments: Values) -> Resident:
    session = Session(device, case, arguments)
    kernels = session.kernels()
    dispatches = [(kernels[name], tuple(map(int, items))) for name, items in HAND_WRITTEN[case.name](arguments)]
    return session.resident(lambda: [session.cl.enqueue_nd_range_kernel(session.queue, *it, None) for it in dispatches])


def clblast(device: Device, case: Case, arguments: Values) -> Resident:
    session, sgemm = Session(device, case, arguments), ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    n, m, p = (ctypes.c_size_t(int(arguments[name])) for name in "nmp")
    a, b, c = (ctypes.c_void_p(session.passed[name].int_ptr) for name in "abc")
    row_major, untransposed, one, zero, start = 101, 111, ctypes.c_float(1), ctypes.c_float(0), ctypes.c_size_t(0)
    operands = (n, m, p, one, a, start, p, b, start, m, zero, c, start, m)
    queue = ctypes.c_void_p(session.queue.int_ptr)
    return session.resident(lambda: sgemm(row_major, untransposed, untransposed, *operands, ctypes.byref(queue), None))


def raw_launches(device: Device, case: Case, library: Path, arguments: Values) -> Resident:
    session, repeat = Session(device, case, arguments), ctypes.CDLL(str(library)).repeat
    kernel, items = session.kernels()[case.name], ctypes.c_size_t(int(arguments["n"]))

    def enqueue() -> None:
        if status := repeat(ctypes.c_void_p(session.queue.int_ptr), ctypes.c_void_p(kernel.int_ptr), items, LAUNCHES):
            raise RaceError(f"a raw launch gave error {status}")

    return session.resident(enqueue)


def race_there(rig: Rig, contenders: list[Contender]) -> dict[str, Outcome]:
    """A time on the CPU would say nothing of the kernels."""
    row = rig.race(contenders)
    rig.faults += [f"{it.case.name}, {it.name}: {row[it.name].note}" for it in contenders if row[it.name].note]
    return row


def beside(rig: Rig, device: Device, rival: str, load: Callable[..., Resident], case: Case) -> dict[str, Outcome]:
    ours = [device.loopcast(case, "exact"), device.loopcast(case, "fast")]
    return race_there(rig, [Contender(rival, case, partial(load, device, case)), *ours])


def kernels(rig: Rig, device: Device, cases: list[Case]) -> list[str]:
    table = Table(["Loop", "by hand, ms", "exact, ms", "fast, ms", "exact's speed over it", "fast's speed over it"])
    gains: dict[str, dict[str, float]] = {"exact": {}, "fast": {}}
    for case in cases:
        row = beside(rig, device, "by hand", by_hand, case)
        for math, of_math in gains.items():
            of_math[case.name] = row["by hand"].seconds / row[math].seconds
        table.add(case.name, *map(milliseconds, row.values()), *(times(it[case.name]) for it in gains.values()))
    lines = [summary(f"{math.capitalize()}'s speed over the hand-written kernels'", it) for math, it in gains.items()]
    return [str(table), "\n".join(lines)]


def products(rig: Rig, device: Device, matmul: Case) -> str:
    table = Table(["Loop", "CLBlast, ms", "exact, ms", "fast, ms", "exact's time over it", "fast's time over it"])
    for n in MATMUL_SIZES:
        row = beside(rig, device, "CLBlast", clblast, matmul.sized(n=n, m=n, p=n))
        ratios = (row[math].seconds / row["CLBlast"].seconds for math in ("exact", "fast"))
        table.add(f"matmul at {n}", *map(milliseconds, row.values()), *map(times, ratios))
    return str(table)


def launches(rig: Rig, device: Device, saxpy: Case) -> str:
    case, library = saxpy.sized(n=64), rig.new_folder() / "launch.so"
    rig.execute(["gcc", "-O2", "-shared", "-fPIC", FOLDER / "opencl" / "launch.c", "-o", library, "-lOpenCL"])
    contenders = [Contender("raw", case, partial(raw_launches, device, case, library), math=None)]
    for name, fenced in (("`call`", False), ("`enqueue` and `wait`", True)):
        load = partial(device.bind, case, "exact", calls=LAUNCHES, fenced=fenced)
        contenders.append(Contender(name, case, load, math=None))
    # Waking a thread takes most of the time, and varies much.
    row = race_there(replace(rig, rounds=5 * rig.rounds), contenders)
    table = Table(["One launch", "µs", "time over the raw launch's"])
    for name, outcome in row.items():
        table.add(name, figure(1e6 * outcome.seconds / LAUNCHES), times(outcome.seconds / row["raw"].seconds))
    return str(table)


def section(rig: Rig, cases: dict[str, Case]) -> list[str]:
    listing = json.loads(rig.execute(["loopcast", "devices", "--json"])[0])
    entry = next((it for it in listing["devices"] if it["id"] == "opencl:0"), None)
    if not entry:
        raise RaceError(next(it["reason"] for it in listing["missing"] if it["kind"] == "opencl"))
    device, parts = Device.listed(entry, rig.loopcast), []
    if written := [cases[name] for name in HAND_WRITTEN if name in cases]:
        parts += kernels(rig, device, written)
    if "matmul" in cases:
        parts.append(products(rig, device, cases["matmul"]))
    if "saxpy" in cases:
        parts.append(launches(rig, device, cases["saxpy"]))
    return [*parts, f"The device is {device.name}" + (", which is software and no GPU." if device.software else ".")]
