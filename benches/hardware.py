"""Runs every case on every device of this machine. `cargo xtask hardware-check` packs it with what it needs."""

import argparse
import ctypes.util
import importlib.util
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from math import isqrt
from pathlib import Path
from typing import Any

# NumPy's own BLAS would start threads in this process, which is forked. It reads this when it is imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import nvidia
import persistent
import scheduling
from cases import FOLDER, Case, Math, Values, all_cases
from race import Contender, Outcome, RaceError
from report import Table, figure, milliseconds, times
from resident import Device
from rig import THREADS, Rig

BUNDLE = FOLDER.parent
MODES: tuple[Math, Math] = ("exact", "fast")
VENDORS = Path("/etc/OpenCL/vendors")


def find_devices(rig: Rig) -> list[Device]:
    """Prints what there is, and what is lacking. NVIDIA's parts are often installed where no loader looks."""

    def listing() -> Any:
        return json.loads(rig.execute(["loopcast", "devices", "--json"])[0])

    is_registered = any("nvidia" in file.read_text() for file in VENDORS.glob("*.icd"))
    if ctypes.util.find_library("nvidia-opencl") and not is_registered and "OCL_ICD_VENDORS" not in os.environ:
        vendors = rig.write("nvidia.icd", "libnvidia-opencl.so.1\n").parent
        for file in VENDORS.glob("*.icd"):
            shutil.copy(file, vendors)
        os.environ["OCL_ICD_VENDORS"] = f"{vendors}/"
        print(f"NVIDIA's OpenCL has no file in {VENDORS}, so this check gives it one of its own.")
    found = listing()
    for nvrtc in [] if os.environ.get("LOOPCAST_NVRTC") else nvidia.libraries("nvrtc"):
        if any("NVRTC" in it["reason"] for it in found["missing"]):
            os.environ["LOOPCAST_NVRTC"] = nvrtc
            print(f"Trying LOOPCAST_NVRTC={nvrtc}")
            found = listing()
    print(rig.execute(["loopcast", "devices"])[0], flush=True)
    return [Device.listed(entry, rig.loopcast) for entry in found["devices"]]


def answers(rig: Rig, devices: list[Device], _: dict[str, Case]) -> None:
    files = sorted((BUNDLE / "cases").glob("*/*.c"))
    names = [it.id for it in devices] + ([",".join(f"{it.id}=1" for it in devices)] if len(devices) > 1 else [])
    if subprocess.call([rig.loopcast.with_name("cases-on"), *(f"--on={name}" for name in names), *files]):
        rig.faults.append("a case file, as marked under `answers`")


def ours(device: Device, case: Case, math: Math, name: str | None = None) -> Contender:
    return replace(device.loopcast(case, math, name), may_crash=True)


def print_notes(notes: list[tuple[str, Outcome]]) -> None:
    for label, outcome in notes:
        if outcome.note:
            print(f"* {label}: {outcome.note}")


def marked(outcome: Outcome) -> str:
    return milliseconds(outcome) + ("*" if outcome.note else "")


def compile_ahead(cpu: Device, case: Case) -> None:
    for math in MODES:
        cpu.bind(case, math, {})


def loops(rig: Rig, devices: list[Device], cases: dict[str, Case]) -> None:
    """The C compiler takes longer than the loops, so it first fills the cache, on all cores."""
    with ProcessPoolExecutor(THREADS, multiprocessing.get_context("fork")) as pool:
        for case in cases.values():
            pool.submit(compile_ahead, replace(devices[0], id="cpu"), case)
    columns = {f"{device.id} {math}": (device, math) for device in devices for math in MODES}
    table, notes = Table(["Loop, ms", *columns]), []
    for case in cases.values():
        row = rig.race([ours(device, case, math, name) for name, (device, math) in columns.items()])
        table.add(case.name, *map(marked, row.values()))
        notes += [(f"{case.name}, {name}", outcome) for name, outcome in row.items()]
    print_notes(notes)


def rivals(device: Device, case: Case) -> list[Contender]:
    kind, _, ordinal = device.id.partition(":")
    loads = {}
    if kind == "cuda" and importlib.util.find_spec("cupy"):
        loads["CuPy"] = partial(nvidia.with_cupy, int(ordinal), case)
    if kind == "cuda" and case.name == "matmul" and (found := nvidia.libraries("cublas")):
        loads["cuBLAS"] = partial(nvidia.with_cublas, int(ordinal), found[0])
    return [Contender(name, case, load, may_crash=True) for name, load in loads.items()]


def rate(row: dict[str, Outcome], name: str, work: float) -> str:
    """In thousands of millions a second."""
    if name not in row:
        return "absent"
    outcome = row[name]
    if outcome.fault:
        return "failed"
    return figure(work / outcome.seconds / 1e9) + ("*" if outcome.note else "")


def are_comparable(row: dict[str, Outcome], rival: str) -> bool:
    """Whether the rival and fast maths both did the work on the device."""
    return all(name in row and not row[name].fault and not row[name].note for name in (rival, "fast"))


def streaming(rig: Rig, device: Device, cases: dict[str, Case]) -> None:
    """Arrays are far larger than a cache. Bytes count once for each element read, and once for each written."""
    n = min(1 << (23 if device.software else 26), device.memory_bytes // 256)
    side, steps = isqrt(n), 4
    sizes_and_bytes = {
        "saxpy": ({"n": n}, 12 * n),
        "heat": ({"n": side, "steps": steps}, 16 * (side - 2) ** 2 * steps),
        "transpose": ({"n": side, "m": side}, 8 * side * side),
        "distance": ({"n": n // 2}, 8 * n),
    }
    table, notes = Table([f"{device.id}, GB/s", "driver's copy", "CuPy", "loopcast fast", "share of the copy's"]), []
    for name, (sizes, moved) in sizes_and_bytes.items():
        if name in cases:
            case = cases[name].sized(**sizes)
            copy = replace(device.copier(case, 4 * n), may_crash=True)
            row = rig.race([copy, *rivals(device, case), ours(device, case, "fast")])
            share = (moved / row["fast"].seconds) * (row["copy"].seconds / (8 * n))
            rates = rate(row, "copy", 8 * n), rate(row, "CuPy", moved), rate(row, "fast", moved)
            table.add(name, *rates, f"{share:.0%}" if are_comparable(row, "copy") else "none")
            notes.append((name, row["fast"]))
    print_notes(notes)


def product_in_doubles(arguments: Values) -> Callable[[], None]:
    """The sequential program would take minutes."""

    def run() -> None:
        arguments["c"][...] = arguments["a"].astype(float) @ arguments["b"].astype(float)

    return run


def product(rig: Rig, device: Device, matmul: Case) -> None:
    n = 256 if device.id.startswith("gles") else 1024 if device.software else 4096
    case = matmul.sized(n=n, m=n, p=n)
    contenders = [*rivals(device, case), *(replace(ours(device, case, math), math="fast") for math in MODES)]
    row = rig.race(contenders, product_in_doubles)
    ratio = times(row["fast"].seconds / row["cuBLAS"].seconds) if are_comparable(row, "cuBLAS") else "none"
    table = Table([f"{device.id}, GFLOP/s", "cuBLAS", "CuPy", *MODES, "fast's time over cuBLAS's"])
    table.add(f"matmul at {n}", *(rate(row, name, 2 * n**3) for name in ("cuBLAS", "CuPy", *MODES)), ratio)
    print_notes([(math, row[math]) for math in MODES])


def limits(rig: Rig, devices: list[Device], cases: dict[str, Case]) -> None:
    lacks = {
        "CUDA device to run cuBLAS and CuPy on": not any(device.id.startswith("cuda") for device in devices),
        "cuBLAS": not nvidia.libraries("cublas"),
        f"CuPy in {sys.executable}": not importlib.util.find_spec("cupy"),
    }
    print("".join(f"There is no {what}.\n" for what, is_lacking in lacks.items() if is_lacking), end="")
    for device in (it for it in devices if it.id != "cpu"):
        if device.software:
            print(f"\n{device.id} is software: it gets smaller sizes, and its speed says nothing of a GPU's.")
        streaming(rig, device, cases)
        if "matmul" in cases:
            product(rig, device, cases["matmul"])


def streams(rig: Rig, devices: list[Device], _: dict[str, Case]) -> None:
    for device in (it for it in devices if it.id.startswith(("cuda", "opencl"))):
        persistent.round_trip(rig, device.id)
        if not device.software:
            persistent.mix(rig, device.id)


def pairs(rig: Rig, devices: list[Device], _: dict[str, Case]) -> None:
    """The heat map is left in the current folder."""
    for device in (it for it in devices if it.id.startswith(("cuda", "opencl"))):
        result = scheduling.pairs(rig, device.id)
        scheduling.unit_shares(rig, device.id, result)
        chart = Path(f"pairs-{device.id.replace(':', '')}.svg")
        chart.write_text(scheduling.heat_map({device.name: result}))
        print(f"Wrote {chart}.")


SECTIONS = {"answers": answers, "limits": limits, "loops": loops, "streams": streams, "pairs": pairs}


def main() -> int:
    parser = argparse.ArgumentParser(prog="check", description="Runs every case on every device of this machine.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a loop of benches/, for `limits` and `loops`")
    parser.add_argument("-s", "--section", action="append", choices=SECTIONS, help="may be repeated; default all")
    parser.add_argument("--on", action="append", metavar="ID", help="such as cuda:0; may be repeated; default all")
    options, known = parser.parse_args(), all_cases()
    if unknown := [name for name in options.cases if name not in known]:
        parser.error(f"there is no case `{unknown[0]}`; the cases are {', '.join(known)}")
    with tempfile.TemporaryDirectory(prefix="loopcast-check-") as folder:
        os.environ.setdefault("LOOPCAST_CACHE", f"{folder}/cache")
        rig = Rig(BUNDLE / "bin" / "loopcast", Path(folder), rounds=2, turn_seconds=0.02)
        present = {device.id: device for device in find_devices(rig)}
        if absent := [name for name in options.on or [] if name not in present]:
            parser.error(f"there is no device `{absent[0]}`; the devices are {', '.join(present)}")
        devices = [present[name] for name in options.on or present]
        for name in options.section or SECTIONS:
            print(f"\n== {name}", flush=True)
            began = time.monotonic()
            SECTIONS[name](rig, devices, {name: known[name] for name in options.cases or known})
            print(f"\nThat took {time.monotonic() - began:.0f} s.", flush=True)
    names = ", ".join(device.id for device in devices)
    print(
        *(["\nThese were wrong:", *rig.faults] if rig.faults else [f"\nAll answers were right on {names}."]), sep="\n"
    )
    if all(device.id == "cpu" or device.software for device in devices):
        print("No real GPU took part.")
    return 1 if rig.faults else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RaceError as error:
        sys.exit(f"error: {error}")
