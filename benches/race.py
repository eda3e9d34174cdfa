"""Times contenders side by side.

Each lives in a process of its own, which is stopped except during its turns, so that its spinning threads cannot slow
another's. Turns go round several times, so that a disturbance hits all alike, and the best time counts.
"""

import ctypes
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, Math, Values

PATIENCE_SECONDS = 180
PR_SET_PDEATHSIG = 1

Loader = Callable[[Values], Callable[[], Any]]
"""Runs in the contender's process: loads its code, and gives a call of it on these arguments."""


@dataclass(frozen=True)
class Contender:
    name: str
    case: Case
    load: Loader
    math: Math | None = "fast"
    """How its answer is judged, if it has one."""
    is_ours: bool = False
    restores: bool = False
    """Whether the arrays that it writes get their first values back before each timed call."""
    may_crash: bool = False
    """Whether the race goes on without it if it crashes or hangs."""


@dataclass
class Outcome:
    seconds: float = float("inf")
    answer: Values = field(default_factory=dict)
    fault: str | None = None
    note: str = ""
    """Why its work was not all done on its device."""


class RaceError(Exception):
    """A contender could not be built or run."""


def from_library(library: Path, case: Case, symbol: str | None = None) -> Loader:
    def load(arguments: Values) -> Callable[[], Any]:
        function = ctypes.CDLL(str(library))[symbol or case.name]
        function.restype = None if case.returns is None else np.ctypeslib.as_ctypes_type(case.returns)
        passed = [
            ctypes.c_void_p(value.ctypes.data) if value.ndim else np.ctypeslib.as_ctypes_type(value.dtype)(value.item())
            for value in arguments.values()
        ]
        return lambda: function(*passed)

    return load


def serve(contender: Contender, initial: Values, pipe: Connection) -> None:
    """Sends the first call's answer, and then for each length of turn that it is sent, the best time in that turn."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    case = contender.case
    arguments = {name: value.copy() for name, value in initial.items()}
    call = contender.load(arguments)
    result = call()
    answer = {name: arguments[name] for name in case.written()}
    if case.returns is not None:
        answer["return"] = case.returns.type(result)
    pipe.send(Outcome(answer=answer, note=getattr(call, "note", "")))
    while True:
        best, calls, deadline = float("inf"), 0, pipe.recv() + time.perf_counter()
        # The first call of a turn wakes the threads and fills the caches.
        while calls < 2 or time.perf_counter() < deadline:
            for name in case.written() if contender.restores else []:
                np.copyto(arguments[name], initial[name])
            start = time.perf_counter()
            call()
            best, calls = min(best, time.perf_counter() - start), calls + 1
        pipe.send(best)


@contextmanager
def started(contender: Contender, arguments: Values) -> Iterator[tuple[Outcome, Callable[[float], float]]]:
    """A contender's answer, and a way to give it a turn of so many seconds."""
    pipe, far_end = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=serve, args=(contender, arguments, far_end))
    process.start()
    far_end.close()
    pid = process.pid
    assert pid

    def reply() -> Any:
        if not pipe.poll(PATIENCE_SECONDS):
            raise RaceError(f"{contender.name} took over {PATIENCE_SECONDS} s on {contender.case.name}")
        try:
            message = pipe.recv()
        except (EOFError, ConnectionError):
            raise RaceError(f"{contender.name} crashed on {contender.case.name}") from None
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return message

    def turn(seconds: float) -> float:
        with suppress(BrokenPipeError):
            pipe.send(seconds)
        os.kill(pid, signal.SIGCONT)
        return reply()

    try:
        yield reply(), turn
    finally:
        process.kill()
        process.join()


def race(
    contenders: list[Contender], reference: Callable[[Case], Loader], rounds: int, turn_seconds: float
) -> dict[str, Outcome]:
    """Each contender's best time, and whether its answer is the reference's."""
    outcomes: dict[str, Outcome] = {}
    turns: dict[str, Callable[[float], float]] = {}
    inputs: dict[int, Values] = {}
    expected: dict[int, Values] = {}

    @contextmanager
    def excusing(contender: Contender) -> Iterator[None]:
        try:
            yield
        except RaceError as error:
            if not contender.may_crash:
                raise
            outcomes[contender.name] = Outcome(fault=str(error))
            turns.pop(contender.name, None)

    with ExitStack() as stack:
        for contender in contenders:
            case, key = contender.case, id(contender.case)
            if key not in inputs:
                inputs[key] = case.arguments()
            if contender.math and key not in expected:
                with started(Contender("the reference", case, reference(case)), inputs[key]) as (first, _):
                    expected[key] = first.answer
            with excusing(contender):
                first, turns[contender.name] = stack.enter_context(started(contender, inputs[key]))
                if contender.math:
                    first.answer, first.fault = {}, case.fault(expected[key], first.answer, contender.math)
                outcomes[contender.name] = first
        for contender in contenders * rounds:
            if turn := turns.get(contender.name):
                with excusing(contender):
                    outcome = outcomes[contender.name]
                    outcome.seconds = min(outcome.seconds, turn(turn_seconds))
    return outcomes
