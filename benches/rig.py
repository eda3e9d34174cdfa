"""Builds the contenders, races them, and keeps the list of wrong answers."""

import os
import platform
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from cases import Case, Math
from race import Contender, Loader, Outcome, RaceError, from_library, race

THREADS = len(os.sched_getaffinity(0))
IS_X86 = platform.machine() == "x86_64"
NATIVE = "-march=native" if IS_X86 else "-mcpu=native"
TUNED = f"-O3 {NATIVE}" + (" -mprefer-vector-width=512" if IS_X86 else "")
SAME_BITS = "-ffp-contract=off -fno-math-errno -fno-trapping-math"


@dataclass(frozen=True)
class Compiler:
    command: str
    math: Math = "fast"
    """How its answers are judged. C compilers fuse multiplies and adds unless told not to."""
    sees_pragmas: bool = False


COMPILERS = {
    "reference": Compiler("gcc -O1 -ffp-contract=off -fwrapv -fno-builtin", "exact"),
    "gcc": Compiler(f"gcc {TUNED}"),
    "gcc -O3": Compiler(f"gcc -O3 {NATIVE}"),
    "clang -O3": Compiler(f"clang-16 -O3 {NATIVE}"),
    "plain": Compiler(f"gcc -O2 {NATIVE}"),
    "gcc auto": Compiler(f"gcc {TUNED} -ftree-parallelize-loops={THREADS} -floop-parallelize-all"),
    "Polly": Compiler(
        f"clang-16 {TUNED} -mllvm -polly -mllvm -polly-parallel -mllvm -polly-vectorizer=stripmine -lgomp"
    ),
    "gcc OpenMP": Compiler(f"gcc {TUNED} -fopenmp -ffast-math", sees_pragmas=True),
    "clang OpenMP": Compiler(f"clang-16 {TUNED} -fopenmp -ffast-math -fveclib=libmvec", sees_pragmas=True),
    "gcc in order": Compiler(f"gcc {TUNED} {SAME_BITS}", "exact"),
    "gcc unchecked": Compiler(f"gcc {TUNED} -fopenmp {SAME_BITS}", "exact", sees_pragmas=True),
    "clang unchecked": Compiler(f"clang-16 {TUNED} -fopenmp {SAME_BITS}", "exact", sees_pragmas=True),
    "exact": Compiler(f"loopcast cc -O2 {NATIVE}", "exact"),
    "fast": Compiler(f"loopcast cc --math fast -O2 {NATIVE}"),
    "exact AVX2": Compiler("loopcast cc -O2 -march=x86-64-v3", "exact"),
}
AUTOMATIC = ["gcc", "gcc auto", "Polly"]
PEERS = [*AUTOMATIC, "gcc OpenMP", "clang OpenMP"]
OURS = ["exact", "fast", *(["exact AVX2"] if IS_X86 else [])]


@dataclass
class Rig:
    loopcast: Path
    folder: Path
    rounds: int
    turn_seconds: float
    faults: list[str] = field(default_factory=list)
    """loopcast's wrong answers."""
    _libraries: dict[tuple[str, str, str], Path] = field(default_factory=dict)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def write(self, name: str, text: str) -> Path:
        file = self.new_folder() / name
        file.write_text(text)
        return file

    def execute(self, words: Sequence[str | Path], cache: Path | None = None) -> tuple[str, float]:
        """A command's output and its time. A failure inside loopcast is an error here, not a slower program."""
        command = [str(self.loopcast if word == "loopcast" else word) for word in words]
        settings = {"LOOPCAST_CACHE": str(cache or self.folder / "cache"), "LOOPCAST_STRICT": "1"}
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | settings, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RaceError(f"`{shlex.join(command)}` failed:\n{done.stderr.strip()}")
        return done.stdout, seconds

    def library(self, case: Case, name: str, caller: str = "") -> Path:
        """The case as a shared library. Any `caller` is compiled apart from it, so that nothing is inlined."""
        key, compiler = (case.name, name, caller), COMPILERS[name]
        if key not in self._libraries:
            source = self.write(case.file.name, case.file.read_text() if compiler.sees_pragmas else case.plain_source())
            library, objects = source.with_suffix(".so"), []
            if caller:
                objects.append(source.with_name("caller.o"))
                self.execute(["gcc", "-O2", "-fPIC", "-c", self.write("caller.c", caller), "-o", objects[0]])
            self.execute([*compiler.command.split(), "-shared", "-fPIC", source, *objects, "-o", library, "-lm"])
            self._libraries[key] = library
        return self._libraries[key]

    def contenders(self, case: Case, names: Iterable[str]) -> list[Contender]:
        def build(name: str) -> Contender:
            load = from_library(self.library(case, name), case)
            return Contender(name, case, load, COMPILERS[name].math, is_ours=name in OURS)

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(build, names))

    def race(self, contenders: list[Contender], instead_of_gcc: Loader | None = None) -> dict[str, Outcome]:
        def reference(case: Case) -> Loader:
            return instead_of_gcc or from_library(self.library(case, "reference"), case)

        outcomes = race(contenders, reference, self.rounds, self.turn_seconds)
        for contender in contenders:
            if fault := outcomes[contender.name].fault:
                message = f"{contender.case.name}, {contender.name}: {fault}"
                print(f"wrong answer: {message}", flush=True)
                self.faults += [message] if contender.is_ours else []
        return outcomes
