"""One loop on several devices, and several loops on one device. `harness/` does the timing."""

import csv
import html
import json
import shutil
import subprocess
from statistics import geometric_mean, median
from typing import Any

from cases import Case
from report import Table, figure, times
from rig import Rig

CHART = "pairs.svg"
ONE_THREAD_EACH = ["env", "LOOPCAST_THREADS=1", "POCL_MAX_PTHREAD_COUNT=1"]
USELESS = {"cpu,gles": "a GPU in software", "cpu,opencl": "PoCL, on the same cores"}
DURATION = "gpu__time_duration.sum"
COUNTERS = {
    "arithmetic": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "branch": "sm__inst_executed_pipe_cbu.avg.pct_of_peak_sustained_elapsed",
    "memory": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
}
BASELINES = {"apart": "back to back", "default": "default concurrency"}
CELL, MARGIN = 44, 70


def measure(rig: Rig, words: list[str], prefix: list[str] | None = None) -> Any:
    result = json.loads(rig.execute([*(prefix or []), rig.loopcast.with_name("scheduling"), *words])[0])
    if isinstance(result, dict) and not all(it["is_right"] for it in result.get("kernels", [result])):
        rig.faults.append(f"scheduling {' '.join(words)}")
    return result


def slowed(rig: Rig) -> Table:
    phases = measure(rig, ["slowed"], ONE_THREAD_EACH)["phases"]
    launches = [f"Launch {number + 1}" for number in range(len(phases[0]["reached"]))]
    table = Table(["Slowed to a third", "cpu alone, ms", "opencl alone", *launches])
    for phase in phases:
        alone = (figure(1e3 * seconds) for seconds in phase["alone"])
        table.add(phase["slowed"], *alone, *(f"{share:.0%}" for share in phase["reached"]))
    return table


def uneven(rig: Rig) -> Table:
    result = measure(rig, ["uneven"], ONE_THREAD_EACH)
    table = Table(["mandelbrot, opencl slowed", "ms", "Speed over even shares"])
    ways = {"even": "Even shares", "cpu": "cpu alone", "first": "By speed, first launch", "later": "By speed, later"}
    for way, label in ways.items():
        table.add(label, figure(1e3 * result[way]), times(result["even"] / result[way]))
    return table


def useless(rig: Rig) -> Table:
    table = Table(["300 launches", "cpu, ms", "The list", "Cost"])
    for devices, what in USELESS.items():
        result = measure(rig, ["useless", devices])
        totals = (figure(1e3 * result[side]) for side in ("cpu", "list"))
        table.add(f"`{devices}`: {what}", *totals, f"{result['list'] / result['cpu'] - 1:+.1%}")
    return table


def tasks(rig: Rig) -> Table:
    table = Table(["Tasks waiting at once", "ms", "µs each"])
    for row in measure(rig, ["tasks"]):
        table.add(f"{row['count']:,}", figure(1e3 * row["seconds"]), figure(1e6 * row["seconds"] / row["count"]))
    return table


def sharing(rig: Rig, _: dict[str, Case]) -> list[str]:
    return [str(part(rig)) for part in (slowed, uneven, useless, tasks)]


def gains(result: Any, over: str) -> dict[str, float]:
    names = [kernel["name"] for kernel in result["kernels"]]
    return {" + ".join(names[at] for at in it["kernels"]): it[over] / it["scheduled"] for it in result["pairs"]}


def pairs(rig: Rig, device: str) -> Any:
    """Prints and gives the result, with its summary as `lines`."""
    result = measure(rig, ["pairs", device, str(4 * rig.rounds - 1)])
    print()
    lines = []
    for way, (over, label) in enumerate(BASELINES.items()):
        ratios, typical = gains(result, over), [it["medians"][way] / it["medians"][2] for it in result["pairs"]]
        best, worst = (pick(ratios, key=ratios.__getitem__) for pick in (max, min))
        lines.append(
            f"- `{device}`, over {label}: **{times(geometric_mean(ratios.values()))}** (best: {best}, "
            f"{times(ratios[best])}; worst: {worst}, {times(ratios[worst])}). "
            f"By medians: {times(geometric_mean(typical))}, and at worst {times(min(typical))}"
        )
    noise = min(it["apart"] / it["again"] for it in result["pairs"])
    by_medians = min(it["medians"][0] / it["medians"][3] for it in result["pairs"])
    lines.append(f"- `{device}`, back to back over itself: at worst {times(noise)}, and by medians {times(by_medians)}")
    errors = [it["error"] for it in result["pairs"] if it["error"] is not None]
    together = sum(it["together"] for it in result["pairs"])
    error = f"{median(errors):.1%}" if errors else "unknown"
    lines.append(
        f"- `{device}`, traced: {together} ran together; the median error of {len(errors)} predictions was {error}"
    )
    print(*lines, sep="\n", flush=True)
    return result | {"lines": lines}


def counters(rig: Rig, device: str, kernel: Any) -> dict[str, float]:
    """The percentages that Nsight Compute gives for a function's longest kernel, if it is there and may read them."""
    profiler = shutil.which("ncu") or shutil.which("ncu", path="/usr/local/cuda/bin")
    if not profiler or not device.startswith("cuda"):
        return {}
    metrics = ",".join([DURATION, *COUNTERS.values()])
    program = [str(rig.loopcast.with_name("scheduling")), "once", device, kernel["name"], str(kernel["size"])]
    words = [profiler, "--csv", "--print-units", "base", "--metrics", metrics, *program]
    printed = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    by_launch: dict[str, dict[str, float]] = {}
    for row in csv.DictReader(line for line in printed.splitlines() if line.startswith('"')):
        if row["Metric Value"][:1].isdigit():
            by_launch.setdefault(row["ID"], {})[row["Metric Name"]] = float(row["Metric Value"].replace(",", ""))
    return max(by_launch.values(), key=lambda launch: launch.get(DURATION, 0), default={})


def unit_shares(rig: Rig, device: str, result: Any) -> None:
    table = Table([f"{device}, busy", *(f"{unit}: {side}" for unit in COUNTERS for side in ("model", "counter"))])
    for kernel in result["kernels"]:
        measured, cells = counters(rig, device, kernel), []
        for unit, counter in COUNTERS.items():
            cells.append(f"{kernel['busy'][unit]:.0%}" if kernel["busy"] else "short")
            cells.append(f"{measured[counter]:.0f}%" if counter in measured else "none")
        table.add(kernel["name"], *cells)


def colour(gain: float) -> str:
    """White at 1, and fully blue or orange at 1.6 or its inverse."""
    full, strength = ((0, 114, 178), gain - 1) if gain >= 1 else ((230, 159, 0), 1 / gain - 1)
    return "#" + "".join(f"{round(255 + (part - 255) * min(strength / 0.6, 1) * 0.8):02x}" for part in full)


def panel(title: str, result: Any, over: str, left: int, top: int) -> list[str]:
    parts = [f'<g transform="translate({left + MARGIN} {top + MARGIN + 20})">']
    mean = times(geometric_mean(gains(result, over).values()))
    parts.append(f'<text y="-{MARGIN}" font-weight="bold">{html.escape(title)}: {mean}</text>')
    for at, kernel in enumerate(result["kernels"]):
        middle = at * CELL + CELL // 2
        parts.append(f'<text x="-6" y="{middle + 4}" text-anchor="end">{kernel["name"]}</text>')
        parts.append(f'<text transform="translate({middle} -6) rotate(-45)">{kernel["name"]}</text>')
    for pair in result["pairs"]:
        gain, (y, x) = pair[over] / pair["scheduled"], (at * CELL for at in pair["kernels"])
        parts.append(f'<rect x="{x}" y="{y}" width="{CELL}" height="{CELL}" fill="{colour(gain)}" stroke="#ddd"/>')
        style = ' font-weight="bold"' if pair["together"] else ""
        parts.append(f'<text x="{x + CELL // 2}" y="{y + CELL // 2 + 4}" text-anchor="middle"{style}>{gain:.2f}</text>')
    return [*parts, "</g>"]


def heat_map(results: dict[str, Any]) -> str:
    """A row of panels for each device. The row of a cell is the kernel that was enqueued first."""
    side, parts = 8 * CELL + MARGIN + 40, []
    for row, (device, result) in enumerate(results.items()):
        for column, (over, label) in enumerate(BASELINES.items()):
            parts += panel(f"{device}, over {label}", result, over, column * side, row * side)
    size = f'width="{2 * side}" height="{len(results) * side}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def pairs_section(rig: Rig, _: dict[str, Case]) -> list[str]:
    results = {device: pairs(rig, device) for device in ("cpu", "opencl:0")}
    (rig.folder / CHART).write_text(heat_map(results))
    return ["\n".join(line for result in results.values() for line in result["lines"])]
