"""The section on mixing consoles: one block of 32 frames on one core, written in several ways."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cases import FOLDER, Case, Values
from overheads import repeated
from race import Contender
from report import Table, figure, summary, times
from rig import IS_X86, Rig

CALLS = 20
PEERS = ["gcc -O3", "clang -O3"]
OURS = ["exact", *(["exact AVX2"] if IS_X86 else [])]


def on_one_thread(contender: Contender) -> Contender:
    def load(arguments: Values) -> Callable[[], Any]:
        os.environ["LOOPCAST_THREADS"] = "1"
        return contender.load(arguments)

    return replace(contender, load=load)


def section(rig: Rig, _: dict[str, Case]) -> list[str]:
    table, ratios = Table(["Console, µs", *PEERS, *OURS, "exact over gcc"]), {}
    for file in sorted((FOLDER / "consoles").glob("*.c")):
        case = Case.read(file)
        replace(rig, rounds=0).race([on_one_thread(it) for it in rig.contenders(case, OURS)])
        row = rig.race([on_one_thread(repeated(rig, case, name, CALLS)) for name in PEERS + OURS])
        ratios[case.name] = row["gcc -O3"].seconds / row["exact"].seconds
        table.add(case.name, *(figure(1e6 * it.seconds / CALLS) for it in row.values()), times(ratios[case.name]))
    return [str(table), summary("Exact over gcc", ratios)]
