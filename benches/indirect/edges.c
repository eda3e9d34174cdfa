#include <math.h>

// A finite-volume solver's sweep over the edges of a mesh: Rusanov's flux for the Euler equations in two dimensions.
// inputs: n = 100000; links = 0; cells = 2 * n; left, right = pairs(n, links); q = 1 + uniform(cells, 4) * [1, 0.3, 0.3, 1] + [0, -1, -1, 2]
void edges(int n, int cells, const int left[n], const int right[n], const float nx[n], const float ny[n], const float q[cells][4], float change[cells][4]) {
#pragma omp parallel for simd
  for (int e = 0; e < n; e++) {
    int a = left[e], b = right[e];
    float length = sqrtf(nx[e] * nx[e] + ny[e] * ny[e]), x = nx[e] / length, y = ny[e] / length;
    float ua = q[a][1] / q[a][0], va = q[a][2] / q[a][0], ub = q[b][1] / q[b][0], vb = q[b][2] / q[b][0];
    float pa = 0.4f * (q[a][3] - 0.5f * q[a][0] * (ua * ua + va * va));
    float pb = 0.4f * (q[b][3] - 0.5f * q[b][0] * (ub * ub + vb * vb));
    float wa = ua * x + va * y, wb = ub * x + vb * y;
    float sa = fabsf(wa) + sqrtf(1.4f * pa / q[a][0]), sb = fabsf(wb) + sqrtf(1.4f * pb / q[b][0]);
    float speed = sa > sb ? sa : sb;
    float fa[4] = {q[a][0] * wa, q[a][1] * wa + pa * x, q[a][2] * wa + pa * y, (q[a][3] + pa) * wa};
    float fb[4] = {q[b][0] * wb, q[b][1] * wb + pb * x, q[b][2] * wb + pb * y, (q[b][3] + pb) * wb};
    for (int k = 0; k < 4; k++) {
      float flux = 0.5f * length * (fa[k] + fb[k] - speed * (q[b][k] - q[a][k]));
      change[a][k] -= flux;
      change[b][k] += flux;
    }
  }
}
