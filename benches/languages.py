"""The sections on the core loops in Java and in Rust, and on calls from Python."""

import ctypes
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rivals
from cases import FOLDER, Case, Math, Values
from race import Contender, Loader
from report import Table, figure, milliseconds, summary, times
from resident import Resident
from rig import Rig

MODES: tuple[Math, ...] = ("exact", "fast")
WARM_UP_SECONDS, WARM_UP_CALLS = 2, 10
SMALL_CALLS = 2000


def compared(rig: Rig, cases: dict[str, Case], peers: list[str], loader: Callable[[str, Case], Loader]) -> list[str]:
    """The loops have no `erf` and use other functions than C's, so only the tests compare them bit for bit."""
    core = {name: case for name, case in cases.items() if case.file.parent.name == "core"}
    if not core:
        return []
    table, results = Table(["Loop, ms", *peers, *MODES]), {}
    for name, case in core.items():
        results[name] = rig.race(
            [Contender(it, case, loader(it, case), is_ours=it in MODES) for it in [*peers, *MODES]]
        )
        table.add(name, *map(milliseconds, results[name].values()))
    lines = [
        summary(
            f"{mode.capitalize()} over {peer}",
            {name: it[peer].seconds / it[mode].seconds for name, it in results.items()},
        )
        for mode in MODES
        for peer in peers
    ]
    return [str(table), "\n".join(lines)]


def in_jvm(classes: Path, owner: str, case: Case) -> Loader:
    """A JVM in the contender's process, with its own arrays."""

    def load(arguments: Values) -> Callable[[], Any]:
        import jpype

        jpype.startJVM(classpath=[str(classes)])
        method = next(it for it in jpype.JClass(owner).class_.getMethods() if it.getName() == case.name)
        kinds = {str(it.getName()): str(it.getType().getTypeName()) for it in method.getParameters()}

        def converted(name: str) -> Any:
            value = arguments[name].view(np.int8) if kinds[name] == "byte[]" else arguments[name]
            if not value.ndim:
                return value.item()
            return jpype.JArray.of(value if kinds[name].endswith("[][]") else value.ravel())

        function = getattr(jpype.JClass(owner), case.name)
        spare, deadline, calls = [converted(name) for name in kinds], time.monotonic() + WARM_UP_SECONDS, 0
        while calls < WARM_UP_CALLS or time.monotonic() < deadline:
            function(*spare)
            calls += 1
        passed = {name: converted(name) for name in kinds}

        def fetch() -> None:
            for name in case.written():
                arguments[name][...] = np.array(passed[name]).view(arguments[name].dtype).reshape(arguments[name].shape)

        return Resident(lambda: function(*passed.values()), fetch)

    return load


def java(rig: Rig, cases: dict[str, Case]) -> list[str]:
    kernels, streams = FOLDER / "java" / "Kernels.java", FOLDER / "java" / "Streams.java"
    classes = {name: rig.new_folder() for name in ("javac", *MODES)}
    rig.execute(["javac", "-parameters", "-d", classes["javac"], kernels, streams])
    for mode in MODES:
        rig.execute(["loopcast", "javac", "--math", mode, "-parameters", "-d", classes[mode], kernels])

    def loader(name: str, case: Case) -> Loader:
        return in_jvm(classes.get(name, classes["javac"]), "Streams" if name == "parallel streams" else "Kernels", case)

    return compared(rig, cases, ["HotSpot", "parallel streams"], loader)


class RustValue(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("start", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        ("number", ctypes.c_double),
    )


def in_rust(library: Path, case: Case, uses_rayon: bool) -> Loader:
    def load(arguments: Values) -> Callable[[], Any]:
        function = ctypes.CDLL(str(library))[case.name]
        function.restype = ctypes.c_double if case.returns else None
        each = [
            RustValue(name.encode(), it.ctypes.data, it.nbytes)
            if it.ndim
            else RustValue(name.encode(), number=float(it))
            for name, it in arguments.items()
        ]
        values, count = (RustValue * len(each))(*each), ctypes.c_size_t(len(each))
        return lambda: function(values, count, uses_rayon)

    return load


def rust(rig: Rig, cases: dict[str, Case]) -> list[str]:
    built = rig.loopcast.with_name("deps")
    newest = {
        it: max(built.glob(f"lib{it}-*.rlib"), key=lambda file: file.stat().st_mtime) for it in ("loopcast", "rayon")
    }

    def build(attribute: str) -> Path:
        folder = shutil.copytree(FOLDER / "rust" / "src", rig.new_folder() / "src")
        kernels, library = folder / "kernels.rs", folder / "loops.so"
        kernels.write_text(kernels.read_text().replace("#[loopcast::kernel]", attribute))
        flags = ["--edition=2024", "--crate-type=cdylib", "-O", "-Ctarget-cpu=native", f"-L{built}"]
        rig.execute(
            [
                "rustc",
                *flags,
                *(f"--extern={it}={file}" for it, file in newest.items()),
                folder / "lib.rs",
                "-o",
                library,
            ]
        )
        return library

    plain = build("")
    libraries: dict[str, Path] = {mode: build(f'#[loopcast::kernel(math = "{mode}")]') for mode in MODES}
    return compared(
        rig, cases, ["rustc", "rayon"], lambda name, case: in_rust(libraries.get(name, plain), case, name == "rayon")
    )


def from_python(rig: Rig) -> Callable[[Case, Math], Loader]:
    """The package is the one in the checkout, with the module that was built beside the program."""
    package = shutil.copytree(FOLDER.parent / "bindings/python/python/loopcast", rig.new_folder() / "loopcast")
    shutil.copy(rig.loopcast.with_name("libloopcast_python.so"), package / "_native.so")

    def loader(case: Case, math: Math) -> Loader:
        def load(arguments: Values) -> Callable[[], Any]:
            sys.path.insert(0, str(package.parent))
            import loopcast

            function = loopcast.from_source(case.plain_source(), on="cpu", math=math)[case.name]
            passed = [it if it.ndim else it.item() for it in arguments.values()]
            return lambda: function(*passed)

        return load

    return loader


def repeated(load: Loader) -> Loader:
    def load_many(arguments: Values) -> Callable[[], Any]:
        call = load(arguments)

        def many() -> None:
            for _ in range(SMALL_CALLS):
                call()

        return many

    return load_many


def python(rig: Rig, cases: dict[str, Case]) -> list[str]:
    ours = from_python(rig)

    def loader(name: str, case: Case) -> Loader:
        math: Math = "fast" if "fast" in name else "exact"
        return ours(case, math) if name in MODES else rivals.numba_version(case.name, math)

    parts = compared(rig, cases, ["Numba", "Numba with fastmath"], loader)
    if "saxpy" not in cases:
        return parts
    small = cases["saxpy"].sized(n=16)
    loaders = {
        "loopcast": ours(small, "exact"),
        "Numba": rivals.numba_version("serial_saxpy", takes_python_numbers=True),
        "Numba, parallel": rivals.numba_version("saxpy", takes_python_numbers=True),
    }
    row = rig.race([Contender(name, small, repeated(load), math=None) for name, load in loaders.items()])
    table = Table(["saxpy of 16 floats", "a call, ns", "over Numba's"])
    for name, it in row.items():
        table.add(name, figure(1e9 * it.seconds / SMALL_CALLS), times(it.seconds / row["Numba"].seconds))
    return [*parts, str(table)]
