"""A persistent kernel beside a launch for each block: their round trips, and a mix of 200 channels."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cases import FOLDER, Case
from report import Table, figure, times
from rig import Rig

GAIN = """
void gain(int frames, float level, const float in[frames], float out[frames]) {
  for (int t = 0; t < frames; t++) out[t] = level * in[t];
}
"""
TONE = "void tone(int frames, float out[frames]) { for (int t = 0; t < frames; t++) out[t] = t / 64.0f; }"
BLOCKS = 20_000
MIX_SECONDS = 5
WAYS = {"persistent kernel": [], "launches": ["--launch-each-block"]}
COLUMNS = ["median, µs", "99.9%", "worst"]


def report_of(rig: Rig, words: list[str | Path]) -> Any:
    return json.loads(rig.execute(["loopcast", *words, "--json"])[0])


def block_times(report: Any) -> list[str]:
    return [figure(1e6 * report["block_time"][name]) for name in ("median", "p999", "worst")]


def both_ways(rig: Rig, device: str, run: Callable[[list[str]], Any]) -> dict[str, Any]:
    """The report of each way that the device has. The ways take turns, and the best median of each counts."""
    best: dict[str, Any] = {}
    for _ in range(rig.rounds):
        for flags in WAYS.values():
            report = run(["--on", device, *flags])
            other = best.setdefault(report["way"], report)
            if report["block_time"]["median"] < other["block_time"]["median"]:
                best[report["way"]] = report
    return best


def round_trip(rig: Rig, device: str) -> Table:
    """Blocks of 32 frames with next to no work, back to back. Each way's output must be the CPU's."""
    gain, folder = rig.write("gain.c", GAIN), rig.new_folder()
    source, sink = folder / "in.wav", folder / "out.wav"
    size = ["--block", "32", "--blocks", str(BLOCKS)]
    report_of(rig, ["stream", rig.write("tone.c", TONE), "-o", f"out={source}", *size])
    words: list[str | Path] = ["stream", gain, "level=0.3", f"in={source}", "-o", f"out={sink}", *size]
    report_of(rig, [*words, "--on", "cpu"])
    expected = sink.read_bytes()

    def run(flags: list[str]) -> Any:
        report = report_of(rig, [*words, *flags])
        if sink.read_bytes() != expected:
            rig.faults.append(f"a stream on {device}, by {report['way']}")
        return report

    reports = both_ways(rig, device, run)
    table = Table([f"Round trip, {device}", *COLUMNS, "Launches take"])
    for way, report in reports.items():
        ratio = reports["launches"]["block_time"]["median"] / report["block_time"]["median"]
        table.add(way.capitalize(), *block_times(report), times(ratio))
    return table


def mix(rig: Rig, device: str) -> Table:
    """The console of the soak test, cut to 200 channels of 7 inputs, at the pace of 32 frames at 96 kHz."""
    text = (FOLDER / "mixer" / "soak.toml").read_text().replace("[channel.1-256]", "[channel.1-200]")
    words: list[str | Path] = ["mix", rig.write("console.toml", text), "--paced", "--seconds", str(MIX_SECONDS)]
    table = Table([f"200 channels, {device}", *COLUMNS, "Blocks", "Missed"])
    for way, report in both_ways(rig, device, lambda flags: report_of(rig, [*words, *flags])).items():
        table.add(way.capitalize(), *block_times(report), str(report["blocks"]), str(report["missed"]))
    return table


def section(rig: Rig, _: dict[str, Case]) -> list[str]:
    return [str(round_trip(rig, "opencl:0"))]
