#include <math.h>

// Particles in a cell: a relativistic Boris push, and each particle's energy added to its cell.
// inputs: n = 200000; links = 0; dt = 0.01; cells = 2 * n; cell, _ = pairs(n, links)
void deposit(int n, int cells, float dt, const int cell[n], const float u[3][n], const float e[3][n], const float b[3][n], float energy[cells]) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) {
    float x = u[0][i] + 0.5f * dt * e[0][i], y = u[1][i] + 0.5f * dt * e[1][i], z = u[2][i] + 0.5f * dt * e[2][i];
    float turn = 0.5f * dt / sqrtf(1 + x * x + y * y + z * z);
    float tx = turn * b[0][i], ty = turn * b[1][i], tz = turn * b[2][i], s = 2 / (1 + tx * tx + ty * ty + tz * tz);
    float px = x + y * tz - z * ty, py = y + z * tx - x * tz, pz = z + x * ty - y * tx;
    x += s * (py * tz - pz * ty) + 0.5f * dt * e[0][i];
    y += s * (pz * tx - px * tz) + 0.5f * dt * e[1][i];
    z += s * (px * ty - py * tx) + 0.5f * dt * e[2][i];
    float squared = x * x + y * y + z * z, gamma = sqrtf(1 + squared);
    float fx = e[0][i] + (y * b[2][i] - z * b[1][i]) / gamma, fy = e[1][i] + (z * b[0][i] - x * b[2][i]) / gamma;
    float fz = e[2][i] + (x * b[1][i] - y * b[0][i]) / gamma;
    energy[cell[i]] += squared / (gamma + 1) + dt * gamma * gamma * (fx * fx + fy * fy + fz * fz);
  }
}
