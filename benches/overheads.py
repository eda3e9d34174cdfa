"""The sections on what loopcast costs: bounds checks, small calls, compiling, and large sizes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import Case, Values
from race import Contender, from_library
from report import Table, figure, milliseconds, summary, times
from rig import COMPILERS, IS_X86, NATIVE, Rig

SIXTEEN_ELEMENTS = {
    "saxpy": {"n": 16},
    "distance": {"n": 16},
    "histogram": {"n": 16},
    "options": {"n": 16},
    "fir": {"n": 16, "taps": 4},
    "transpose": {"n": 4, "m": 4},
    "matmul": {"n": 4, "m": 4, "p": 4},
    "blur": {"h": 4, "w": 4},
}
CALLS = 10_000
# The size that the work and the memory are both in proportion to.
GROWING_SIZE = {"saxpy": "n", "fir": "n", "matmul": "n", "blur": "h", "softmax": "rows", "mandelbrot": "h"}


def run_command(rig: Rig, case: Case, arguments: Values, folder: Path | None = None) -> list[str | Path]:
    """`loopcast run` on these arrays, saved in a folder, or without one on random arrays of their shapes."""
    command: list[str | Path] = ["loopcast", "run", rig.write(case.file.name, case.plain_source()), "--fn", case.name]
    for name, value in arguments.items():
        if not value.ndim:
            command.append(f"{name}={value.item()!r}")
        elif folder:
            np.save(folder / name, value)
            command.append(f"{name}={folder / name}.npy")
        else:
            command.append(f"{name}=random:{'x'.join(map(str, value.shape))}")
    return command


def run(rig: Rig, cases: dict[str, Case]) -> list[str]:
    """`run --check` verifies the answer, and gives its best time, with written arrays restored before each call."""
    cases = {name: case for name, case in cases.items() if case.file.parent.name == "core"} or cases
    table, ratios = Table(["Loop", "cc, ms", "run, ms", "run's time over cc's"]), {}
    for name, case in cases.items():
        folder = rig.new_folder()
        command = [*run_command(rig, case, case.arguments(), folder), "--check", "--json"]
        contenders = [replace(it, restores=True) for it in rig.contenders(case, ["exact"])]
        through_run = through_cc = float("inf")
        for _ in range(min(rig.rounds, 2)):
            through_run = min(through_run, json.loads(rig.execute(command)[0])["check"]["seconds"])
            through_cc = min(through_cc, rig.race(contenders)["exact"].seconds)
        shutil.rmtree(folder)
        ratios[name] = through_run / through_cc
        table.add(name, figure(1e3 * through_cc), figure(1e3 * through_run), times(ratios[name]))
    return [str(table), summary("`run`'s time over `cc`'s", ratios, more_is_better=False)]


def repeated(rig: Rig, case: Case, compiler: str, calls: int = CALLS) -> Contender:
    """A contender that makes many calls from C, where a call's cost is not lost in Python's."""
    declarations = ", ".join(it.declaration for it in case.parameters)
    caller = f"""#include <stddef.h>
        #include <stdint.h>
        {case.c_result} {case.name}({declarations});
        void repeat({declarations}) {{
          for (int call_number = 0; call_number < {calls}; call_number++)
            {case.name}({", ".join(it.name for it in case.parameters)});
        }}
    """
    load = from_library(rig.library(case, compiler, caller), case, "repeat")
    return Contender(compiler, case, load, math=None)


def small(rig: Rig, cases: dict[str, Case]) -> list[str]:
    chosen = [cases[name].sized(**sizes) for name, sizes in SIXTEEN_ELEMENTS.items() if name in cases]
    if not chosen:
        return []
    names = ["gcc", "plain", "exact", "fast"]
    table = Table(["Loop", *(f"{name}, ns" for name in names), "exact's time over plain's"])
    ratios: dict[str, dict[str, float]] = {"exact": {}, "fast": {}}
    for case in chosen:
        replace(rig, rounds=0).race(rig.contenders(case, ratios))
        row = rig.race([repeated(rig, case, name) for name in names])
        for name, ratio in ratios.items():
            ratio[case.name] = row[name].seconds / row["plain"].seconds
        table.add(
            case.name, *(figure(1e9 * it.seconds / CALLS) for it in row.values()), times(ratios["exact"][case.name])
        )
    lines = [
        summary(f"{name.capitalize()}'s time over plain's", it, more_is_better=False) for name, it in ratios.items()
    ]
    return [str(table), "\n".join(lines)]


def start(rig: Rig, cases: dict[str, Case]) -> list[str]:
    """Whole commands are timed, on 16 elements so that the loops take no time."""
    chosen = [cases[name].sized(**sizes) for name, sizes in SIXTEEN_ELEMENTS.items() if name in cases]
    if not chosen:
        return []
    header = "immintrin.h" if IS_X86 else "arm_neon.h"
    table = Table(["Loop, ms", f"gcc -O3 with {header}", "first cc", "first run", "cc -E", "cached run"])
    ratios: dict[str, dict[str, float]] = {}
    for case in chosen:
        source, run = rig.write(case.file.name, case.plain_source()), run_command(rig, case, case.arguments())
        to_object: list[str | Path] = ["-c", source, "-o", source.with_suffix(".o")]
        samples = []
        for _ in range(min(rig.rounds, 3)):
            cache = rig.new_folder()
            commands: list[tuple[list[str | Path], Path | None]] = [
                (["gcc", "-O3", NATIVE, "-include", header, *to_object], None),
                ([*COMPILERS["exact"].command.split(), *to_object], rig.new_folder()),
                (run, cache),
                (["cc", "-E", source], None),
                (run, cache),
            ]
            samples.append([rig.execute(*command)[1] for command in commands])
        gcc, first_cc, first_run, preprocess, cached_run = seconds = np.min(samples, axis=0)
        table.add(case.name, *(figure(1e3 * it) for it in seconds))
        ratios.setdefault("A first `cc` over `gcc -O3`", {})[case.name] = first_cc / gcc
        ratios.setdefault("A first `run` over `gcc -O3`", {})[case.name] = first_run / gcc
        ratios.setdefault("A cached `run` over `cc -E`", {})[case.name] = cached_run / preprocess
    return [str(table), "\n".join(summary(what, it, more_is_better=False) for what, it in ratios.items())]


def memory_beyond_arrays(rig: Rig, case: Case) -> tuple[float, float]:
    """The bytes in the arrays, and the rest of a cached run's peak memory."""
    arguments = case.arguments()
    command, record = run_command(rig, case, arguments), rig.new_folder() / "peak"
    # A child's peak starts at its parent's, so a small program must be the parent. The first run compiles.
    for _ in range(2):
        rig.execute(["time", "--format=%M", "--output", record, *command])
    arrays = sum(value.nbytes for value in arguments.values())
    return arrays, 1024 * int(record.read_text()) - arrays


def scale(rig: Rig, cases: dict[str, Case]) -> list[str]:
    chosen = {name: size for name, size in GROWING_SIZE.items() if name in cases}
    if not chosen:
        return []
    table = Table(["Loop", "ms", "tenfold, ms", "growth", "arrays, MB", "tenfold arrays", "other, MB", "tenfold other"])
    growth = {}
    for name, size in chosen.items():
        usual = cases[name]
        tenfold = usual.sized(**{size: 10 * usual.number(size)})
        row = rig.race(
            [*rig.contenders(usual, ["exact"]), replace(rig.contenders(tenfold, ["exact"])[0], name="tenfold")]
        )
        growth[name] = row["tenfold"].seconds / row["exact"].seconds
        arrays, other = zip(*(memory_beyond_arrays(rig, case) for case in (usual, tenfold)), strict=True)
        table.add(
            name, *map(milliseconds, row.values()), times(growth[name]), *(figure(it / 1e6) for it in arrays + other)
        )
    return [str(table), summary("Time at ten times the work", growth, more_is_better=False)]
