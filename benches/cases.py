"""Benchmark cases: a C function, and the `// inputs:` line above it that makes its arguments."""

import ast
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

FOLDER = Path(__file__).parent
GROUPS = ("core", "further")

Values = dict[str, Any]
"""NumPy arrays and scalars, by parameter name. In an answer, `return` names the function's result."""
Math = Literal["exact", "fast"]

HEADER = re.compile(
    r"^// inputs:(?P<inputs>.*)\n(?P<returns>[\w ]+) (?P<name>\w+)\((?P<parameters>[^)]*)\)", re.MULTILINE
)
PARAMETER = re.compile(r"(?P<const>const )?(?P<type>[\w ]+) (?P<star>\*)?(?P<name>\w+)(?P<sizes>\[.*)?")
NUMPY_NAMES = {"float": "single", "int": "intc", "unsigned": "uintc", "unsigned char": "ubyte", "size_t": "uintp"}


SOME, CHAIN = 1, 2
"""The values of `links` for subscripts that have some conflicts, or make one chain. With 0 they have none."""
NEAR = 1024


def nearby(n: int) -> np.ndarray:
    """The numbers below n, each near its place, as in a mesh that has been renumbered for the cache."""
    return np.argsort(np.arange(n) + np.random.default_rng(2).random(n) * NEAR)


def pairs(n: int, links: int) -> tuple[np.ndarray, np.ndarray]:
    """Two subscripts below 2n for each iteration. With some conflicts, one in 64 starts where an earlier one ends."""
    first, second = nearby(2 * n).reshape(n, 2).T.copy()
    step, back = {SOME: (64, 1000), CHAIN: (1, 1)}.get(links, (1, n))
    first[back::step] = second[: n - back : step]
    return first, second


def earlier(n: int, count: int, links: int) -> np.ndarray:
    """So many subscripts for each iteration i that writes at n + i. With some conflicts, the first is 1000 rows back."""
    columns = np.stack([np.roll(nearby(n), 7 * k) for k in range(count)])
    back = {SOME: 1000, CHAIN: 1}.get(links, n)
    columns[0, back:] = n + np.arange(n - back)
    return columns


def dtype_of(c_type: str) -> np.dtype:
    return np.dtype(NUMPY_NAMES.get(c_type, c_type.removesuffix("_t")))


@dataclass(frozen=True)
class Parameter:
    declaration: str
    name: str
    dtype: np.dtype
    is_const: bool
    is_array: bool
    sizes: list[str]

    @staticmethod
    def parse(declaration: str) -> "Parameter":
        found = PARAMETER.fullmatch(declaration)
        if not found:
            raise ValueError(f"`{declaration}` is not a number, a pointer to numbers or an array of them")
        sizes = re.findall(r"\[([^]]*)]", found["sizes"] or "")
        is_array = bool(sizes or found["star"])
        return Parameter(declaration, found["name"], dtype_of(found["type"]), bool(found["const"]), is_array, sizes)


@dataclass(frozen=True)
class Case:
    file: Path
    name: str
    c_result: str
    parameters: list[Parameter]
    inputs: str
    overrides: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def read(file: Path) -> "Case":
        found = HEADER.search(file.read_text())
        if not found:
            raise ValueError(f"{file} has no function under an `// inputs:` line")
        parameters = [Parameter.parse(text.strip()) for text in found["parameters"].split(",")]
        return Case(file, found["name"], found["returns"], parameters, found["inputs"].strip())

    @property
    def returns(self) -> np.dtype | None:
        return None if self.c_result == "void" else dtype_of(self.c_result)

    def sized(self, **sizes: int) -> "Case":
        """The same case, with other values in place of those that its inputs assign."""
        return replace(self, overrides=self.overrides | sizes)

    def number(self, name: str) -> Any:
        """A number that the inputs assign, or 0."""
        found = re.search(rf"(?:^|; ){name} = ([^;]+)", self.inputs)
        return self.overrides.get(name, eval(found[1]) if found else 0)

    def arguments(self) -> Values:
        """The same values every time. An array that the inputs leave out is random if it is const, and else zeros."""
        random = np.random.default_rng(1)
        scope: dict[str, Any] = {
            "np": np,
            "pairs": pairs,
            "earlier": earlier,
            "uniform": lambda *shape: random.random(shape),
            "integers": lambda *shape, below=256: random.integers(below, size=shape),
            "zeros": lambda *shape: np.zeros(shape),
        }
        for statement in ast.parse(self.inputs).body:
            exec(ast.unparse(statement), scope)  # noqa: S102 - the inputs are Python, and our own
            scope |= self.overrides
        for it in self.parameters:
            if it.name not in scope:
                maker = ("uniform" if it.dtype.kind == "f" else "integers") if it.is_const else "zeros"
                scope[it.name] = scope[maker](*(eval(size, scope) for size in it.sizes))
        return {
            it.name: np.ascontiguousarray(scope[it.name], it.dtype) if it.is_array else it.dtype.type(scope[it.name])
            for it in self.parameters
        }

    def written(self) -> list[str]:
        return [it.name for it in self.parameters if it.is_array and not it.is_const]

    def plain_source(self) -> str:
        """The file without the pragmas that belong to the hand-parallelised peers."""
        return re.sub(r"^#pragma omp.*", "", self.file.read_text(), flags=re.MULTILINE)

    def fault(self, expected: Values, got: Values, math: Math) -> str | None:
        """What is wrong with an answer, if anything."""
        for name, right in expected.items():
            right, given = np.ravel(right), np.ravel(got[name])
            wrong = np.flatnonzero(self._differs(right, given, math))
            is_excusable = math == "fast" and right.dtype.kind != "f"
            if wrong.size > (self.number("slack") * right.size if is_excusable else 0):
                return f"element {wrong[0]} of `{name}` is {given[wrong[0]]}, not {right[wrong[0]]}"
        return None

    def _differs(self, right: np.ndarray, given: np.ndarray, math: Math) -> np.ndarray:
        if math == "exact":
            bits = f"u{right.itemsize}"
            return (right.view(bits) != given.view(bits)) & ~(np.isnan(right) & np.isnan(given))
        if right.dtype.kind != "f":
            return np.where(right > given, right - given, given - right) > self.number("off_by")
        # Cancellation leaves errors in proportion to the large elements, not to the element itself.
        scale = min(np.max(np.abs(right), where=np.isfinite(right), initial=0), 1000)
        return ~np.isclose(given, right, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)


def all_cases() -> dict[str, Case]:
    return {file.stem: Case.read(file) for group in GROUPS for file in sorted((FOLDER / group).glob("*.c"))}
