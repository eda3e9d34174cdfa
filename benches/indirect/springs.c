#include <math.h>

// Cloth: one Gauss-Seidel pass over distance constraints, each of which moves its two ends, with friction.
// inputs: n = 100000; links = 0; points = 2 * n; from_, to = pairs(n, links); x = uniform(points); y = uniform(points); z = uniform(points)
void springs(int n, int points, const int from_[n], const int to[n], const float rest[n], const float give[n], const float mass[points], float x[points], float y[points], float z[points]) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) {
    int a = from_[i], b = to[i];
    float wa = 1 / (0.1f + mass[a]), wb = 1 / (0.1f + mass[b]);
    float dx = x[b] - x[a], dy = y[b] - y[a], dz = z[b] - z[a], total = 0;
    float length = sqrtf(dx * dx + dy * dy + dz * dz + 1e-6f), now = length;
    // Newton's steps for a spring that stiffens.
    for (int step = 0; step < 4; step++) {
      float strain = now - rest[i], stiffness = 1 + strain * strain;
      float push = (strain * stiffness - give[i] * total) / ((wa + wb) * (3 * stiffness - 2) + give[i]);
      total += push;
      now -= (wa + wb) * push;
    }
    float sa = wa * total / length, sb = wb * total / length;
    x[a] += sa * dx, y[a] += sa * dy, z[a] += sa * dz;
    x[b] -= sb * dx, y[b] -= sb * dy, z[b] -= sb * dz;
  }
}
