"""The core cases as a careful Numba user writes them: `prange`, and no slips into double precision."""

import math
import os

import numba
import numpy as np
from numba import float32, prange

IS_FAST = os.environ["BENCH_MATH"] == "fast"
kernel = numba.njit(parallel=True, fastmath=IS_FAST, error_model="numpy")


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


@numba.njit(fastmath=IS_FAST)
def normal_cdf(x):
    return float32(0.5) * (float32(1) + math.erf(x * float32(0.70710678)))


@kernel
def options(n, rate, vol, spot, strike, years, call):
    for i in prange(n):
        spread = vol * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + float32(0.5) * vol * vol) * years[i]) / spread
        call[i] = spot[i] * normal_cdf(d1) - strike[i] * np.exp(-rate * years[i]) * normal_cdf(d1 - spread)


@kernel
def biquads(frames, channels, k, source, out):
    for c in prange(channels):
        z1, z2 = float32(0), float32(0)
        for t in range(frames):
            x = source[t, c]
            y = k[c, 0] * x + z1
            z1 = k[c, 1] * x - k[c, 3] * y + z2
            z2 = k[c, 2] * x - k[c, 4] * y
            out[t, c] = y


@kernel
def blur(h, w, source, out):
    weight = (1, 4, 6, 4, 1)
    for y in prange(h):
        for x in range(w):
            for c in range(3):
                total = 0
                for dy in range(5):
                    for dx in range(5):
                        row, col = min(max(y + dy - 2, 0), h - 1), min(max(x + dx - 2, 0), w - 1)
                        total += weight[dy] * weight[dx] * source[row, col, c]
                out[y, x, c] = (total + 128) >> 8


@kernel
def distance(n, x, y):
    total = 0.0
    for i in prange(n):
        total += (x[i] - y[i]) * (x[i] - y[i])
    return total


@kernel
def fir(n, taps, x, h, y):
    for i in prange(n):
        total = float32(0)
        for k in range(min(taps, i + 1)):
            # An unsigned subscript needs no test for counting from the end.
            total += h[k] * x[np.uint64(i - k)]
        y[i] = total


@kernel
def histogram(n, pixel, bins):
    parts = numba.get_num_threads()
    own = np.zeros((parts, 256), np.int32)
    for part in prange(parts):
        for value in pixel[n * part // parts : n * (part + 1) // parts]:
            own[part, value] += 1
    for part in range(parts):
        for value in range(256):
            bins[value] += own[part, value]


@kernel
def nearest(n, k, d, point, centre, label):
    for i in prange(n):
        best = float32(3e38)
        for c in range(k):
            dist = float32(0)
            for j in range(d):
                dist += (point[i, j] - centre[c, j]) * (point[i, j] - centre[c, j])
            if dist < best:
                best, label[i] = dist, c


@kernel
def saxpy(n, a, x, y):
    for i in prange(n):
        y[i] = float32(a) * x[i] + y[i]


serial_saxpy = numba.njit(saxpy.py_func)


@kernel
def sobel(h, w, src, dst):
    for y in prange(1, h - 1):
        above, here, below, out = src[(y - 1) * w :], src[y * w :], src[(y + 1) * w :], dst[y * w :]
        for x in range(w - 2):
            a, b, c, d = float32(above[x]), float32(above[x + 1]), float32(above[x + 2]), float32(here[x])
            e, f, g, k = float32(here[x + 2]), float32(below[x]), float32(below[x + 1]), float32(below[x + 2])
            gx, gy = c + e + e + k - a - d - d - f, f + g + g + k - a - b - b - c
            out[x + 1] = np.uint8(min(np.sqrt(gx * gx + gy * gy), float32(255)))


@kernel
def softmax(rows, cols, x, y):
    for r in prange(rows):
        top, total = x[r, 0], float32(0)
        for c in range(cols):
            top = max(top, x[r, c])
        for c in range(cols):
            y[r, c] = np.exp(x[r, c] - top)
            total += y[r, c]
        for c in range(cols):
            y[r, c] /= total


@kernel
def spmv(rows, entries, start, column, value, x, y):
    for r in prange(rows):
        total = float32(0)
        for e in range(np.uint32(start[r]), np.uint32(start[r + 1])):
            total += value[e] * x[np.uint32(column[e])]
        y[r] = total


@kernel
def transpose(n, m, a, t):
    for i in prange(n):
        for j in range(m):
            t[j, i] = a[i, j]
