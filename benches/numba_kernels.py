"""Some of the cases as a careful Numba user writes them: `prange`, fast maths, and no slips into double precision."""

import math

import numba
import numpy as np
from numba import float32, prange

kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy")


@kernel
def heat(steps, n, u, following):
    for _ in range(steps):
        for i in prange(1, n - 1):
            above, here, below, out = u[i - 1], u[i], u[i + 1], following[i]
            for j in range(n - 2):
                out[j + 1] = float32(0.2) * (here[j + 1] + above[j + 1] + below[j + 1] + here[j] + here[j + 2])
        for i in prange(1, n - 1):
            for j in range(n - 2):
                u[i, j + 1] = following[i, j + 1]


@kernel
def mandelbrot(h, w, limit, count):
    for row in prange(h):
        for col in range(w):
            cr = float32(-2) + float32(3 * col) / float32(w)
            ci = float32(-1) + float32(2 * row) / float32(h)
            zr, zi, k = float32(0), float32(0), 0
            while k < limit and zr * zr + zi * zi <= float32(4):
                zr, zi, k = zr * zr - zi * zi + cr, float32(2) * zr * zi + ci, k + 1
            count[row, col] = k


@kernel
def matmul(n, m, p, a, b, c):
    for i in prange(n):
        c[i, :] = 0
        for k in range(p):
            factor = a[i, k]
            for j in range(m):
                c[i, j] += factor * b[k, j]


@kernel
def nbody(n, body, accel):
    x, y, z, mass = body[:, 0].copy(), body[:, 1].copy(), body[:, 2].copy(), body[:, 3].copy()
    for i in prange(n):
        ax, ay, az = float32(0), float32(0), float32(0)
        for j in range(n):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx * dx + dy * dy + dz * dz + float32(0.01)
            pull = mass[j] / (r2 * np.sqrt(r2))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        accel[i, 0], accel[i, 1], accel[i, 2] = ax, ay, az


@numba.njit(fastmath=True)
def normal_cdf(x):
    return float32(0.5) * (float32(1) + math.erf(x * float32(0.70710678)))


@kernel
def options(n, rate, vol, spot, strike, years, call):
    for i in prange(n):
        spread = vol * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + float32(0.5) * vol * vol) * years[i]) / spread
        call[i] = spot[i] * normal_cdf(d1) - strike[i] * np.exp(-rate * years[i]) * normal_cdf(d1 - spread)


@kernel
def kde(n, points, bandwidth, sample, at, density):
    for p in prange(points):
        total = 0.0
        for i in range(n):
            total += np.exp(-0.5 * ((at[p] - sample[i]) / bandwidth) ** 2)
        density[p] = total / (n * bandwidth * np.sqrt(2 * np.pi))
