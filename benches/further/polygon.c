#include <stdbool.h>
#include <stddef.h>

// Geometry: which points lie in a polygon, by counting the edges that a ray crosses. Returns how many do.
// inputs: n = 60000; corners = 200; angle = np.linspace(0, 6.28, corners); reach = 0.2 + 0.3 * uniform(corners); vx = 0.5 + reach * np.cos(angle); vy = 0.5 + reach * np.sin(angle); px = uniform(n); py = uniform(n); mask = zeros(n)
size_t polygon(size_t n, size_t corners, const double *vx, const double *vy, const double *px, const double *py,
               unsigned char *mask) {
  size_t count = 0;
#pragma omp parallel for simd reduction(+ : count)
  for (size_t p = 0; p < n; p++) {
    bool inside = false;
    for (size_t a = 0; a < corners; a++) {
      size_t b = a + 1 == corners ? 0 : a + 1;
      if ((vy[a] > py[p]) == (vy[b] > py[p])) continue;
      double crossing = vx[a] + (py[p] - vy[a]) / (vy[b] - vy[a]) * (vx[b] - vx[a]);
      if (px[p] < crossing) inside = !inside;
    }
    mask[p] = inside;
    count += inside;
  }
  return count;
}
