"""Tables, the chart, and their places in docs/performance.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from race import Outcome


@dataclass
class Table:
    """Prints each row as it arrives, and gives them all as Markdown."""

    headings: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        print()
        self._print(self.headings)

    def add(self, *cells: str) -> None:
        self.rows.append(list(cells))
        self._print(list(cells))

    def _print(self, cells: list[str]) -> None:
        figures = (cell.rjust(max(len(heading), 8)) for cell, heading in zip(cells[1:], self.headings[1:], strict=True))
        print(cells[0].ljust(22), *figures, sep="  ", flush=True)

    def __str__(self) -> str:
        rule = ["---", *["---:"] * (len(self.headings) - 1)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in [self.headings, rule, *self.rows])


def figure(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def milliseconds(outcome: Outcome) -> str:
    if outcome.seconds == float("inf"):
        return "failed"
    return figure(1e3 * outcome.seconds) + (" (wrong)" if outcome.fault else "")


def summary(what: str, ratios: dict[str, float], more_is_better: bool = True) -> str:
    """Prints and gives a line with the geometric mean and the worst case."""
    worst = (min if more_is_better else max)(ratios, key=ratios.__getitem__)
    line = f"- {what}: **{times(geometric_mean(ratios.values()))}** (worst: {worst}, {times(ratios[worst])})"
    print(line.replace("**", ""), flush=True)
    return line


def fill(page: Path, section: str, text: str) -> None:
    """Replaces what stands between a section's two marks."""
    start, end = f"<!-- bench: {section} -->", "<!-- end -->"
    filled, count = re.subn(f"{start}.*?{end}", lambda _: f"{start}\n{text}\n{end}", page.read_text(), flags=re.DOTALL)
    if count != 1:
        raise ValueError(f"{page} needs one `{start}`, and an `{end}` after it")
    page.write_text(filled)


def draw_chart(file: Path, speedups: dict[str, dict[str, dict[str, float]]]) -> None:
    """A panel for each group of cases, a row for each case, and a mark for each contender's speed over gcc's."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "loopcast", "font.size": 9})
    chart = Figure(figsize=(5 * len(speedups), 1.2 + 0.24 * max(map(len, speedups.values()))), layout="constrained")
    panels = chart.subplots(1, len(speedups), sharex=True, squeeze=False)[0]
    styles = [("#8c8c8c", "s"), ("#e69f00", "^"), ("#0072b2", "o"), ("#009e73", "D")]
    for panel, (group, cases) in zip(panels, speedups.items(), strict=True):
        names = sorted(cases, key=lambda name: max(cases[name].values()))
        for contender, (colour, marker) in zip(cases[names[0]], styles, strict=True):
            values = [cases[name][contender] for name in names]
            panel.plot(values, names, marker, color=colour, markersize=5, alpha=0.85, label=contender)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}×")
        panel.set(title=f"{group.capitalize()} loops", xlabel="speed over gcc -O3 -march=native")
        panel.axvline(1, color="black", linewidth=0.8)
        panel.grid(color="#e4e4e4")
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(styles), frameon=False)
    chart.savefig(file, metadata={"Date": None, "Creator": None})
