"""Writes crates/codegen/library/polynomials.c to standard output. Needs mpmath.

Each polynomial is a weighted minimax fit, by Remez's exchange on a grid. Its coefficients are rounded one at a time,
lowest first, and those that remain are fitted again so that they make up for the rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import mpmath as mp

Real = Any  # mpmath has no type annotations
Curve = Callable[[Real], Real]
GRID = 800
BITS = {"float": 24, "double": 53}


@dataclass(frozen=True)
class Fit:
    """A polynomial P close to `target`, whose error matters in proportion to `weight`."""

    name: str
    use: str
    interval: tuple[float, float]
    terms: int
    target: Curve
    weight: Curve


def minimax(points: list[tuple[Real, Real, Real]], reference: list[int]) -> tuple[list[Real], list[int]]:
    """The coefficients, lowest first, that best fit (x, y, weight) points, and the points where the error peaks.

    `reference` is a guess at those peaks, of which there is one more than there are coefficients.
    """
    terms = len(reference) - 1
    for _ in range(200):
        chosen = [points[i] for i in reference]
        matrix = [[x**k for k in range(terms)] + [(-1) ** i / w] for i, (x, _, w) in enumerate(chosen)]
        *coefficients, level = mp.lu_solve(matrix, [y for _, y, _ in chosen])
        errors = [(mp.polyval(coefficients[::-1], x) - y) * w for x, y, w in points]
        sizes = [abs(error) for error in errors]
        if max(sizes) <= 1.02 * abs(level):
            return coefficients, reference
        signs = [error > 0 for error in errors]
        large = [i for i, size in enumerate(sizes) if size >= 0.999999 * abs(level)]
        reference = [max(run, key=sizes.__getitem__) for _, run in groupby(large, signs.__getitem__)]
        while len(reference) > terms + 2:
            peaks = [max(sizes[i], sizes[j]) for i, j in pairwise(reference)]
            lowest = peaks.index(min(peaks))
            del reference[lowest : lowest + 2]
        if len(reference) > terms + 1:
            reference.pop(0 if sizes[reference[0]] < sizes[reference[-1]] else -1)
    raise ArithmeticError("the exchange does not settle")


def rounded_minimax(fit: Fit, bits: int) -> list[float]:
    low, high = fit.interval
    grid = [(low + high) / 2 + (high - low) / 2 * mp.cospi((i + 0.5) / GRID) for i in range(GRID)]
    points = [(x, fit.target(x), abs(fit.weight(x))) for x in grid]
    coefficients = []
    reference = [(2 * i + 1) * GRID // (2 * fit.terms + 2) for i in range(fit.terms + 1)]
    for _ in range(fit.terms):
        exact, reference = minimax(points, reference)
        reference.remove(min(reference, key=lambda i: abs(grid[i])))
        lowest = float(mp.fadd(exact[0], 0, prec=bits))
        coefficients.append(lowest)
        points = [(x, (y - lowest) / x, w * abs(x)) for x, y, w in points]
    return coefficients


def binade(value: Real) -> Real:
    """The power of two that a unit in the value's last place is proportional to."""
    return mp.ldexp(1, mp.frexp(value)[1])


def odd_tail(name: str, use: str, function: Curve, limit: float, terms: int) -> Fit:
    """P in function(r) = r + r^3 P(r^2), for the least relative error."""
    return Fit(
        name,
        use,
        (0, limit**2),
        terms,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def erfc_factor(centred: Real) -> Real:
    u = centred + 0.375
    a = 3 * u / (1 - u)
    return (mp.erfc(a) * (1 + 2 * a) * mp.exp(a * a) - 1) / u


def fits(single: bool) -> list[Fit]:
    def pick(for_float: int, for_double: int) -> int:
        return for_float if single else for_double

    def log_tail(name: str, terms: int) -> Fit:
        return Fit(
            name,
            "log(1 + f) = f + f^2 P(f)",
            (-0.2929, 0.4143),
            terms,
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / binade(mp.log1p(f)),
        )

    def twice_atanh(s: Real) -> Real:
        return 2 * mp.atanh(s / 2)

    def favour_top(share: Real) -> Real:
        """Small negative arguments land at the top of the interval, and their exponentials should have no bias."""
        return 1 + 4 * mp.exp(200 * (share - 1))

    def generous_sin(r: Real) -> Real:
        """In float it takes half a unit more at the peak for cos(0) to reach 1. The library cuts off any excess."""
        return mp.sin(r) * (1 + 1.3e-8 * r * r if single else 1)

    # In float, a large angle's nearest multiple is only roughly found.
    quarter_turn, eighth_turn = (1.68, 0.88) if single else (1.571, 0.7855)
    atanh_use = "2 atanh(s / 2) = s + s^3 P(s^2)"
    sin_use = "sin(r) = r + r^3 P(r^2)"
    logs = (
        [log_tail("log", 7), log_tail("close_log", 8)]
        if single
        else [odd_tail("log", atanh_use, twice_atanh, 0.3432, 7)]
    )
    return [
        Fit(
            "exp",
            "exp(r) = 1 + r P(r)",
            (0, 0.6932),
            pick(5, 10),
            lambda r: mp.expm1(r) / r,
            lambda r: r * favour_top(r / mp.ln2),
        ),
        Fit("exp2", "2^r = 1 + r P(r)", (0, 1), pick(5, 10), lambda r: (2**r - 1) / r, lambda r: r * favour_top(r)),
        Fit(
            "expm1",
            "exp(r) - 1 = r + r^2 P(r)",
            (-0.3467, 0.3467),
            pick(5, 10),
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.expm1(r),
        ),
        *logs,
        Fit("pow", atanh_use, (0, 0.1178), pick(4, 8), lambda z: (twice_atanh(z**0.5) / z**0.5 - 1) / z, mp.sqrt),
        odd_tail("wide_sin", sin_use, generous_sin, quarter_turn, pick(4, 8)),
        odd_tail("sin", sin_use, mp.sin, eighth_turn, pick(3, 6)),
        Fit(
            "cos",
            "cos(r) = 1 + r^2 P(r^2)",
            (0, eighth_turn**2),
            pick(3, 7),
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z,
        ),
        odd_tail("tan", "tan(r) = r + r^3 P(r^2)", mp.tan, eighth_turn, pick(7, 14)),
        odd_tail("atan", "atan(t) = t + t^3 P(t^2)", mp.atan, 1, pick(8, 19)),
        Fit(
            "erf",
            "erfc(a) = exp(a P(a) - a)",
            (0, pick(4, 6)),
            pick(8, 22),
            lambda a: mp.log(mp.erfc(a)) / a + 1,
            lambda a: a * mp.erfc(a) / binade(mp.erf(a)),
        ),
        Fit(
            "erfc",
            "erfc(a) = exp(-a^2) (1 + u P(u - 3/8)) / (1 + 2 a), where u = a / (a + 3)",
            (-0.375, 0.38 if single else 0.524),
            pick(9, 22),
            erfc_factor,
            lambda centred: centred + 0.375,
        ),
    ]


def as_c(fit: Fit, kind: str) -> str:
    suffix = "f" if kind == "float" else ""
    digits = 8 if kind == "float" else 16
    highest, *others = (f"{c:.{digits}e}{suffix}" for c in reversed(rounded_minimax(fit, BITS[kind])))
    steps = "".join(f"  p = p * x {'-' if c[0] == '-' else '+'} {c.lstrip('-')};\n" for c in others)
    header = f"static {kind} {fit.name}_polynomial{suffix}({kind} x)"
    return f"\n// {fit.use}\n{header} {{\n  {kind} p = {highest};\n{steps}  return p;\n}}"


def main() -> None:
    mp.mp.dps = 80
    print("// Written by xtask/fit_polynomials.py. Each function is the P of the formula above it.")
    for kind in BITS:
        for fit in fits(kind == "float"):
            print(as_c(fit, kind), flush=True)


if __name__ == "__main__":
    main()
