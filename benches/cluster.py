"""Several ranks on this machine: their speed, memory and messages, and a model of many more."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from cases import FOLDER, Case
from report import Table, figure, times
from rig import NATIVE, Rig

HEAT, ORBITS = FOLDER / "core" / "heat.c", FOLDER / "cluster" / "orbits.c"
SCALED = {"nbody": "body=random:60000x4 -o accel=", "mandelbrot": "h=4500 w=6000 limit=1024 -o count="}
HEAT_SIZES = {1000: 4000, 4000: 200}
MODEL_RANKS = (10, 100, 1000)
NETWORKS = {"2 µs, 10 GB/s": (2e-6, 10e9), "50 µs, 1 GB/s": (50e-6, 1e9)}


def mpirun(ranks: int) -> list[str]:
    # Left to the system, one rank may get a core to itself, and so rightly more of the range.
    placing = "--oversubscribe --map-by core --bind-to core:overload-allowed"
    local = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -x LOOPCAST_THREADS=1"
    return f"mpirun --allow-run-as-root {placing} {local} -n {ranks}".split()


def run(rig: Rig, ranks: int, source: Path, words: str) -> Any:
    return json.loads(rig.execute([*mpirun(ranks), "loopcast", "run", source, *words.split(), "--on=cpu", "--json"])[0])


def in_turns(rig: Rig, *ways: Callable[[], float]) -> list[list[float]]:
    rounds = [[way() for way in ways] for _ in range(2 * rig.rounds + 1)]
    return [list(seconds) for seconds in zip(*rounds, strict=True)]


def ratios(first: list[float], second: list[float]) -> list[str]:
    """The best time of the first over that of the second, and the median of that ratio in each round."""
    return [times(min(first) / min(second)), times(median(a / b for a, b in zip(first, second, strict=True)))]


def fixed_ranges(rig: Rig, ranks: int) -> str:
    nodes = "".join(f'{"node" if rank else "appNode"} {{ pipe {{ name "p{rank}" }} }}' for rank in range(ranks))
    compounds = "".join(f'compound {{ pipe "p{rank}" }}' for rank in range(ranks))
    return f"--config {rig.write('even.eqc', f'server {{ config {{ {nodes} {compounds} }} }}')}"


def scaling(rig: Rig) -> Table:
    table, folder = Table(["Loop", "1 rank, ms", "2 ranks", "Speed-up", "Median of rounds"]), rig.new_folder()

    def way(name: str, ranks: int) -> Callable[[], float]:
        return lambda: run(rig, ranks, FOLDER / "core" / f"{name}.c", f"{SCALED[name]}{folder}/{ranks}.npy")["seconds"]

    for name in SCALED:
        one, two = in_turns(rig, way(name, 1), way(name, 2))
        rig.faults += [name] * ((folder / "1.npy").read_bytes() != (folder / "2.npy").read_bytes())
        table.add(name, figure(1e3 * min(one)), figure(1e3 * min(two)), *ratios(one, two))
    return table


def heat_row(rig: Rig, program: Path, size: int, steps: int) -> list[str]:
    field, folder = np.random.default_rng(1).random((size, size), np.float32), rig.new_folder()
    np.save(folder / "in.npy", field)

    def by_hand() -> float:
        field.tofile(folder / "raw")
        return float(rig.execute([*mpirun(2), program, str(steps), str(size), folder / "raw"])[0])

    words = f"steps={steps} u={folder}/in.npy -o u={folder}/out.npy"
    theirs, ours = in_turns(rig, by_hand, lambda: run(rig, 2, HEAT, words)["seconds"])
    rig.faults += ["heat"] * (np.load(folder / "out.npy").tobytes() != (folder / "raw").read_bytes())
    return [f"{size}², {steps} steps", figure(1e3 * min(theirs)), figure(1e3 * min(ours)), *ratios(ours, theirs)]


def heat(rig: Rig) -> Table:
    table = Table(["heat on 2 ranks", "By hand, ms", "loopcast", "Time over by hand", "Median of rounds"])
    program = rig.new_folder() / "halos"
    flags = [word for step in ("compile", "link") for word in rig.execute(["mpicc", f"--showme:{step}"])[0].split()]
    rig.execute(["loopcast", "cc", "-O2", NATIVE, FOLDER / "cluster" / "halos.c", *flags, "-o", program])
    for size, steps in HEAT_SIZES.items():
        table.add(*heat_row(rig, program, size, steps))
    return table


def memory(rig: Rig) -> Table:
    table, folder = Table(["heat, 12000², from and to a file", "Largest peak, MB", "Of one rank's"]), rig.new_folder()
    np.save(folder / "in.npy", np.ones((12000, 12000), np.float32))
    reports = {ranks: run(rig, ranks, HEAT, f"steps=20 u={folder}/in.npy -o u={folder}/out.npy") for ranks in (1, 4)}
    peaks = {ranks: max(it["peak_bytes"] for it in report["ranks"]) for ranks, report in reports.items()}
    for ranks, peak in peaks.items():
        table.add(f"{ranks} rank{'s' * (ranks > 1)}", figure(peak / 1e6), f"{peak / peaks[1]:.0%}")
    return table


@dataclass(frozen=True)
class Pattern:
    """A time loop, with the formulas that its measured traffic must bear out."""

    source: Path
    values: str
    size: int
    model_size: int
    per_step: Callable[[int, int], tuple[int, float]]
    """From the size and the ranks, the messages and bytes of the busiest rank."""


PATTERNS = {
    "heat": Pattern(HEAT, "u=random:{0}x{0}", 4002, 200_000, lambda size, _: (2, 2 * 4 * size)),
    "n-body": Pattern(
        ORBITS, "body=random:{0}x4", 24000, 1_000_000, lambda size, ranks: (ranks - 1, 16 * size * (ranks - 1) / ranks)
    ),
}


def traffic(rig: Rig) -> Table:
    table = Table(["Busiest rank, each step", "Messages", "Bytes"])
    for name, pattern in PATTERNS.items():
        for ranks in (3, 4, 8):
            words = f"{pattern.values.format(pattern.size)} {fixed_ranges(rig, ranks)}"
            # The first step finds its inputs on every rank.
            sent = run(rig, ranks, pattern.source, f"steps=3 {words}")["ranks"]
            messages, size = (max(it[field] for it in sent) / 2 for field in ("messages", "bytes"))
            formula = pattern.per_step(pattern.size, ranks)
            rig.faults += [f"the model of {name}"] * (messages != formula[0] or abs(size / formula[1] - 1) > 0.01)
            table.add(f"{name}, n = {pattern.size}, {ranks} ranks", f"{messages:.0f}", f"{size:,.0f}")
    return table


def model(rig: Rig) -> Table:
    table = Table(["Modelled speed-up over 1 rank", *(f"{ranks:,} ranks" for ranks in MODEL_RANKS)])
    for name, pattern in PATTERNS.items():
        seconds = run(rig, 1, pattern.source, f"steps=20 {pattern.values.format(pattern.size)}")["seconds"] / 20
        step = seconds * (pattern.model_size / pattern.size) ** 2
        for network, (latency, bandwidth) in NETWORKS.items():
            sent = {ranks: pattern.per_step(pattern.model_size, ranks) for ranks in MODEL_RANKS}
            each = (step / ranks + count * latency + size / bandwidth for ranks, (count, size) in sent.items())
            table.add(f"{name}, n = {pattern.model_size:,}; {network}", *(times(step / it) for it in each))
    return table


def section(rig: Rig, _: dict[str, Case]) -> list[str]:
    return [str(part(rig)) for part in (scaling, heat, memory)]


def model_section(rig: Rig, _: dict[str, Case]) -> list[str]:
    return [str(part(rig)) for part in (traffic, model)]
