"""Measures loopcast beside its peers. Run it as `cargo xtask bench`, on an idle machine."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

# NumPy's own BLAS would start threads in this process, which is forked. It reads this when it is imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import accelerator
import cluster
import consoles
import indirect
import languages
import mixer
import opencl
import overheads
import persistent
import report
import scheduling
import speed
from cases import FOLDER, GROUPS, all_cases
from race import RaceError
from rig import THREADS, Rig

PAGE = FOLDER.parent / "docs" / "performance.md"
SECTIONS = {
    "compilers": speed.compilers,
    "libraries": speed.libraries,
    "limits": speed.limits,
    "consoles": consoles.section,
    "indirect": indirect.section,
    "run": overheads.run,
    "small": overheads.small,
    "start": overheads.start,
    "scale": overheads.scale,
    "opencl": opencl.section,
    "persistent": persistent.section,
    "mixer": mixer.section,
    "sharing": scheduling.sharing,
    "pairs": scheduling.pairs_section,
    "accelerator": accelerator.section,
    "ranks": cluster.section,
    "model": cluster.model_section,
    "java": languages.java,
    "rust": languages.rust,
    "python": languages.python,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cargo xtask bench",
        description="Measures loopcast beside its peers. A full run of a section rewrites it in docs/performance.md.",
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"a loop's name, or {' or '.join(GROUPS)}; default all"
    )
    parser.add_argument("-s", "--section", action="append", choices=SECTIONS, help="may be repeated; default all")
    parser.add_argument("--quick", action="store_true", help="one short round: to try things, not to quote")
    parser.add_argument("--page", type=Path, help="write this copy of the page instead, even after a partial run")
    parser.add_argument("--loopcast", type=Path, required=True, help="the program to measure; default a release build")
    options, known = parser.parse_args(), all_cases()
    if unknown := [name for name in options.cases if name not in known and name not in GROUPS]:
        parser.error(f"there is no case `{unknown[0]}`; the cases are {', '.join(known)}")
    return options


def conditions(rig: Rig) -> str:
    model = re.search(r"^Model name:\s*(.*)", rig.execute(["lscpu"])[0], re.MULTILINE)
    gcc, clang = (rig.execute([name, "-dumpversion"])[0].strip() for name in ("gcc", "clang-16"))
    processor = model[1] if model else "an unnamed processor"
    return f"Measured on {THREADS} cores of {processor}, with gcc {gcc} and clang {clang}."


def main() -> int:
    options, began = parse_options(), time.monotonic()
    wanted = set(options.cases or GROUPS)
    cases = {name: case for name, case in all_cases().items() if wanted & {name, case.file.parent.name}}
    with tempfile.TemporaryDirectory(prefix="loopcast-bench-") as folder:
        rounds, turn_seconds = (1, 0.01) if options.quick else (4, 0.04)
        rig = Rig(options.loopcast.resolve(), Path(folder), rounds, turn_seconds)
        texts = {name: SECTIONS[name](rig, cases) for name in options.section or SECTIONS}
        print(f"\nThis took {time.monotonic() - began:.0f} s.")
        if rig.faults:
            print(
                "error: loopcast was wrong or fell back, so nothing was written:",
                *rig.faults,
                sep="\n  ",
                file=sys.stderr,
            )
            return 1
        if not options.page and (options.cases or options.quick):
            return 0
        page = options.page or PAGE
        if not page.exists():
            shutil.copy(PAGE, page)
        for name, parts in texts.items():
            report.fill(page, name, "\n\n".join([*parts, conditions(rig)]))
        for chart in rig.folder.glob("*.svg"):
            shutil.copy(chart, page.parent)
        print(f"Wrote {page}.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RaceError as error:
        sys.exit(f"error: {error}")
