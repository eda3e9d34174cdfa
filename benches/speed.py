"""The sections on how fast loops run: beside compilers, libraries and the machine's limits."""

from dataclasses import replace

import report
import rivals
from cases import FOLDER, GROUPS, Case
from race import Contender, Loader, Outcome
from report import Table, figure, milliseconds, summary, times
from rig import AUTOMATIC, IS_X86, OURS, PEERS, THREADS, Rig

CHART = "performance.svg"
HAND_PLACED = [name for name in PEERS if name not in AUTOMATIC]


def best(outcomes: dict[str, Outcome], names: list[str]) -> float:
    """A peer's time counts even if its answer is wrong."""
    return min(outcomes[name].seconds for name in names)


def compilers(rig: Rig, cases: dict[str, Case]) -> list[str]:
    figures = [
        ("Exact over gcc", "exact", ["gcc"]),
        ("Exact over the best automatic peer", "exact", AUTOMATIC),
        ("Fast over the best of all peers", "fast", PEERS),
    ]
    if IS_X86:
        figures += [
            ("Exact for AVX2 over gcc", "exact AVX2", ["gcc"]),
            ("Exact for AVX2 over exact", "exact AVX2", ["exact"]),
        ]
    marks = {
        "best automatic": AUTOMATIC,
        "best OpenMP": HAND_PLACED,
        "loopcast exact": ["exact"],
        "loopcast fast": ["fast"],
    }
    parts, speedups = [], {}
    for group in GROUPS:
        members = {name: case for name, case in cases.items() if case.file.parent.name == group}
        if not members:
            continue
        table = Table([f"{group.capitalize()} loops, ms", *PEERS, *OURS, "exact over gcc", "fast over best"])
        results = {}
        for name, case in members.items():
            row = results[name] = rig.race(rig.contenders(case, PEERS + OURS))
            gains = (row["gcc"].seconds / row["exact"].seconds, best(row, PEERS) / row["fast"].seconds)
            table.add(name, *map(milliseconds, row.values()), *map(times, gains))
        lines = [
            summary(what, {name: best(row, peers) / row[ours].seconds for name, row in results.items()})
            for what, ours, peers in figures
        ]
        parts += [str(table), "\n".join(lines)]
        speedups[group] = {
            name: {mark: row["gcc"].seconds / best(row, names) for mark, names in marks.items()}
            for name, row in results.items()
        }
    report.draw_chart(rig.folder / CHART, speedups)
    return [f"![The speed of each loop over gcc's]({CHART})", *parts]


def libraries(rig: Rig, cases: dict[str, Case]) -> list[str]:
    matches: list[tuple[str, Case, str, Loader]] = []
    if "matmul" in cases:
        for n in (600, 2000):
            matches.append((f"matmul at {n}", cases["matmul"].sized(n=n, m=n, p=n), "OpenBLAS", rivals.openblas_matmul))
    if "blur" in cases:
        matches.append(("blur", cases["blur"], "Halide", rivals.halide_blur))
    if not matches:
        return []
    table = Table(["Loop", "Library", "library, ms", "exact, ms", "fast, ms", "fast's time over the library's"])
    for label, case, library, load in matches:
        row = rig.race([Contender(library, case, load), *rig.contenders(case, ["exact", "fast"])])
        ratio = row["fast"].seconds / row[library].seconds
        table.add(label, library, *map(milliseconds, row.values()), times(ratio))
    return [str(table)]


def limit(rig: Rig, file: str, **sizes: int) -> Contender:
    (contender,) = rig.contenders(Case.read(FOLDER / "limits" / file).sized(**sizes), ["gcc OpenMP"])
    return replace(contender, name="limit", math=None)


def limits(rig: Rig, cases: dict[str, Case]) -> list[str]:
    """Bytes are counted as in STREAM: once for each element that a sweep reads, and once for each that it writes."""
    if not cases.keys() & {"saxpy", "heat", "matmul"}:
        return []
    table = Table(["Loop", "Limit", "limit's rate", "exact", "fast", "exact's share", "fast's share"])

    def add(case: Case, work: float, what: str, bound: Contender, bound_work: float | None, unit: str) -> None:
        row = rig.race([bound, *rig.contenders(case, ["exact", "fast"])])
        ceiling = (bound_work or row["limit"].answer["return"]) / row["limit"].seconds
        rates = [work / row[name].seconds for name in ("exact", "fast")]
        cells = (f"{figure(rate / 1e9)} {unit}" for rate in (ceiling, *rates))
        table.add(case.name, what, *cells, *(f"{rate / ceiling:.0%}" for rate in rates))

    def add_streaming(case: Case, working_set: int, moved: int, sweeps: int) -> None:
        n = working_set // 12
        triad = limit(rig, "triad.c", n=n, sweeps=sweeps)
        add(case, moved, f"triad on {working_set / 1e6:.0f} MB", triad, 12 * n * sweeps, "GB/s")

    if saxpy := cases.get("saxpy"):
        add_streaming(saxpy, 8 * saxpy.number("n"), 12 * saxpy.number("n"), 1)
    if heat := cases.get("heat"):
        n, sweeps = heat.number("n"), 2 * heat.number("steps")
        add_streaming(heat, 8 * n * n, 8 * (n - 2) ** 2 * sweeps, sweeps)
    if matmul := cases.get("matmul"):
        work = 2 * matmul.number("n") * matmul.number("m") * matmul.number("p")
        add(matmul, work, "peak multiply-add", limit(rig, "peak.c", threads=THREADS), None, "GFLOP/s")
    return [str(table)]
