"""Runs 256 × 7 inputs through the mixer by the clock, beside an empty block function, and watches its memory.

Both run at once, each on a core of its own, so that they meet the same hour of the same machine. They change cores
now and then, so that neither has the quieter one. It needs only Python, two cores and the loopcast program.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CONSOLE = Path(__file__).parent / "mixer" / "soak.toml"
EMPTY = "void empty(int frames, float rate, float state[1]) {}\n"
TURNS = 20
# The allocator may keep a few more pages, as when the console file is read again.
MOST_GROWTH_KB = 256


def resident_kb(process: subprocess.Popen[str]) -> int | None:
    found = re.search(r"^VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text(), re.MULTILINE)
    return int(found[1]) if found else None


def block_thread(process: subprocess.Popen[str]) -> int:
    """Waits for the thread that runs blocks."""
    while process.poll() is None:
        for task in Path(f"/proc/{process.pid}/task").iterdir():
            try:
                if (task / "comm").read_text() == "loopcast-block\n":
                    return int(task.name)
            except OSError:
                pass  # One of the compiler's threads has ended.
        time.sleep(0.01)
    sys.exit("error: loopcast ended before its first block")


def soak(commands: list[list[str]], seconds: float) -> tuple[list[dict[str, Any]], list[int]]:
    """The report of each command, and the first one's resident memory in each turn."""
    cores = sorted(os.sched_getaffinity(0))[-2:]
    if len(cores) < 2:
        sys.exit("error: this needs two cores")
    for command in commands:
        subprocess.run([*command, "--seconds", "0.01"], check=True, capture_output=True)
    flags = ["--paced", "--json", "--seconds", str(seconds), "--cores"]
    processes, threads, sizes = [], [], []
    try:
        for command, core in zip(commands, cores, strict=True):
            processes.append(subprocess.Popen([*command, *flags, str(core)], stdout=subprocess.PIPE, text=True))
            threads.append(block_thread(processes[-1]))
        for _ in range(TURNS - 1):
            time.sleep(seconds / TURNS)
            if any(process.poll() is not None for process in processes):
                break
            sizes.append(resident_kb(processes[0]))
            cores.reverse()
            for thread, core in zip(threads, cores, strict=True):
                os.sched_setaffinity(thread, {core})
        printed = [process.communicate()[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    if any(process.returncode for process in processes):
        sys.exit("error: loopcast failed")
    return [json.loads(text) for text in printed], [size for size in sizes if size]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loopcast", default="loopcast", help="the program to measure")
    parser.add_argument("--seconds", type=float, default=600, help="default 600")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="loopcast-soak-") as folder:
        empty = Path(folder, "empty.c")
        empty.write_text(EMPTY)
        mix = [options.loopcast, "mix", str(CONSOLE)]
        idle = [options.loopcast, "stream", str(empty), "--block", "32", "rate=96000"]
        (mixer, nothing), sizes = soak([mix, idle], options.seconds)

    print("| | Blocks | Missed deadlines | Periods with no block | Median, µs | 99.9%, µs | Worst, µs |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name, report in [("The mixer", mixer), ("An empty function", nothing)]:
        times = [f"{1e6 * report['block_time'][key]:.1f}" for key in ("median", "p999", "worst")]
        print("|", " | ".join([name, *(str(report[key]) for key in ("blocks", "missed", "lost")), *times]), "|")
    ratio = (
        f"{mixer['missed'] / nothing['missed']:.2f}×" if nothing["missed"] else "more than" if mixer["missed"] else "as"
    )
    print(f"\nMissed deadlines: {ratio} the empty function's. Real-time priority: {mixer['priority']}.")
    print(f"Resident memory in {len(sizes)} samples: first {sizes[0]} kB, most {max(sizes)} kB, last {sizes[-1]} kB.")
    return int(mixer["missed"] > 2 * nothing["missed"] or max(sizes) - sizes[0] > MOST_GROWTH_KB)


if __name__ == "__main__":
    sys.exit(main())
