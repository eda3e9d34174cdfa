"""The round trip of a small dispatch to the emulated accelerator, beside that of a small launch on PoCL."""

import signal
import subprocess
from statistics import median

from cases import FOLDER, Case
from report import Table, figure, times
from rig import Rig

PEER = "PoCL, through OpenCL"


def section(rig: Rig, _: dict[str, Case]) -> list[str]:
    folder, built = rig.new_folder(), rig.loopcast.parent
    (folder / "libloopcast.so").symlink_to(built / "libloopcast_c.so")
    program, headers = folder / "dispatch", FOLDER.parent / "bindings" / "c" / "include"
    libraries = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lloopcast", "-lOpenCL"]
    rig.execute(["gcc", "-O2", f"-I{headers}", FOLDER / "dispatch.c", "-o", program, *libraries])
    ways = {
        PEER: ("source", "pocl.icd"),
        "The emulator, by `call`": ("call", ""),
        "The emulator, by `enqueue` and `wait`": ("fence", ""),
        "The emulator, through OpenCL": ("built-in", str(built / "libloopcast_opencl.so")),
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    command = [str(rig.loopcast), "almaif", "emulate", str(folder / "device"), "pocl.add.i32"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            listing = emulator.stdout.readline().strip() if emulator.stdout else ""
            for _round in range(5 * rig.rounds):
                for name, (way, vendor) in ways.items():
                    emulator.send_signal(signal.SIGSTOP if name == PEER else signal.SIGCONT)
                    words = ["env", listing, "LOOPCAST_STRICT=1", f"OCL_ICD_VENDORS={vendor}", str(program), way]
                    seconds[name].append(float(rig.execute(words)[0]))
        finally:
            emulator.kill()
    table = Table(["One addition of 64 integers", "µs", "time over PoCL's"])
    for name, all_seconds in seconds.items():
        table.add(name, figure(1e6 * median(all_seconds)), times(median(all_seconds) / median(seconds[PEER])))
    return [str(table)]
