"""The section on loops that write through index arrays: with no conflicts, with some, and as one chain."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from cases import CHAIN, FOLDER, SOME, Case, Values
from race import Contender
from report import Table, milliseconds, summary, times
from rig import Rig

UNCHECKED = ["gcc unchecked", "clang unchecked"]
IN_ORDER = "gcc in order"
CHEAP = "scatter"
TURNED = 101


def changing(contender: Contender) -> Contender:
    """Its last subscripts turn round by one between calls, so that no inspection can be used twice."""

    def load(arguments: Values) -> Callable[[], Any]:
        call, calls = contender.load(arguments), count()
        subscripts = [it for it in arguments.values() if it.ndim and it.dtype == np.intc]

        def run() -> Any:
            for it in subscripts if next(calls) else []:
                it[..., -TURNED:] = np.roll(it[..., -TURNED:], 1, axis=-1)
            return call()

        return run

    return replace(contender, name="changing", load=load)


def section(rig: Rig, _: dict[str, Case]) -> list[str]:
    cases = [Case.read(file) for file in sorted((FOLDER / "indirect").glob("*.c"))]
    clean = Table(["No conflicts, ms", "gcc", "unchecked", "exact", "new subscripts", "over gcc", "of unchecked"])
    gains, shares, fresh = {}, {}, {}
    for case in (it for it in cases if it.name != CHEAP):
        contenders = rig.contenders(case, ["gcc", *UNCHECKED, "exact"])
        row = rig.race([replace(it, restores=True) for it in (*contenders, changing(contenders[-1]))])
        unchecked = min((row[name] for name in UNCHECKED), key=lambda it: it.seconds)
        gains[case.name] = row["gcc"].seconds / row["exact"].seconds
        shares[case.name] = unchecked.seconds / row["exact"].seconds
        fresh[case.name] = unchecked.seconds / row["changing"].seconds
        figures = map(milliseconds, (row["gcc"], unchecked, row["exact"], row["changing"]))
        clean.add(case.name, *figures, times(gains[case.name]), times(shares[case.name]))
    lines = [summary("Over gcc", gains), summary("Of unchecked", shares), summary("With new subscripts", fresh)]

    others, costs = Table(["Speed over sequential", "some conflicts", "one chain"]), {}
    for case in cases:
        ratios = []
        for links in (SOME, CHAIN):
            row = rig.race(
                [replace(it, restores=True) for it in rig.contenders(case.sized(links=links), [IN_ORDER, "exact"])]
            )
            ratios.append(row[IN_ORDER].seconds / row["exact"].seconds)
        costs[case.name] = 1 / min(ratios)
        others.add(case.name, *map(times, ratios))
    worst = summary("Time over sequential, at the worse of the two", costs, more_is_better=False)
    return [str(clean), "\n".join(lines), str(others), worst]
