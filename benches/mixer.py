"""The section on the mixer: its signal path beside the same strips in Faust, on one core."""

import shutil
from pathlib import Path

from cases import FOLDER, Case
from report import Table, figure, times
from rig import NATIVE, TUNED, Rig

SOURCES = FOLDER / "mixer"
SIGNAL_PATH = FOLDER.parent / "crates" / "mixer" / "c" / "mixer.c"
# Faust's options for the strip and for the sends.
VECTOR = "-vec -vs 32 -lv 0"
FAUST_OPTIONS = [("-scal", "-scal"), ("-scal", VECTOR), (VECTOR, VECTOR), ("-vec -vs 8 -lv 0 -dfs", VECTOR)]
UNSMOOTHED = 'setting(along, i) = nentry("from%i", 0, -1e9, 1e9, 0);'
TOLERANCE = 1e-4


def faust_object(rig: Rig, sources: Path, name: str, options: str) -> Path:
    """Faust's own scripts build with -ffast-math."""
    code = rig.new_folder() / f"{name}.c"
    rig.execute(
        ["faust", "-lang", "c", "-cn", name, *options.split(), "-I", sources, sources / f"{name}.dsp", "-o", code]
    )
    headers = ["-include", "faust/gui/CInterface.h"]
    rig.execute(["gcc", *TUNED.split(), "-ffast-math", *headers, "-c", code, "-o", code.with_suffix(".o")])
    return code.with_suffix(".o")


def section(rig: Rig, _: dict[str, Case]) -> list[str]:
    folder = rig.new_folder()
    ours, race, program = folder / "ours.o", folder / "race.o", folder / "race"
    rig.execute(["loopcast", "cc", "-O2", NATIVE, "-c", SIGNAL_PATH, "-o", ours])
    rig.execute(["gcc", *TUNED.split(), "-I", SIGNAL_PATH.parent, "-c", SOURCES / "race.c", "-o", race])
    unsmoothed = shutil.copytree(SOURCES, folder / "unsmoothed")
    (unsmoothed / "setting.lib").write_text(UNSMOOTHED)

    table = Table(
        ["Faust's strips", "Its best options: strip, sends", "Faust, µs", "gcc, µs", "loopcast, µs", "Speed-up"]
    )
    for name, sources in {"The same": SOURCES, "With no smoothing": unsmoothed}.items():
        results = []
        for strip, sends in FAUST_OPTIONS:
            objects = [faust_object(rig, sources, "strip", strip), faust_object(rig, sources, "sends", sends)]
            rig.execute(["loopcast", "cc", race, ours, *objects, "-o", program, "-lm"])
            printed, _seconds = rig.execute(["env", "LOOPCAST_THREADS=1", program, str(5 * rig.rounds)])
            mixer, faust, gcc, difference = map(float, printed.split())
            if not difference < TOLERANCE:
                rig.faults.append(f"the mixer differs from Faust's {strip} by {difference:g} of the loudest sample")
            results.append((faust, gcc, mixer, f"`{strip}`, `{sends}`"))
        faust, gcc, mixer, options = min(results)
        table.add(name, options, *(figure(1e6 * it) for it in (faust, gcc, mixer)), times(faust / mixer))
    return [str(table)]
