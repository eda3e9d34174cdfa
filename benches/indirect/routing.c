#include <math.h>

// A river network: each reach finds its depth from the flow above it by Newton's method, and hands a flow on.
// inputs: n = 200000; links = 0; above, below = pairs(n, links); flow = 0.5 + uniform(2 * n)
void routing(int n, const int above[n], const int below[n], const float rain[n], const float width[n], float flow[2 * n]) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) {
    float wanted = 0.5f * flow[above[i]] + rain[i], w = 1 + width[i], depth = 1;
    for (int step = 0; step < 7; step++) {
      float area = w * depth, radius = area / (w + 2 * depth), root = sqrtf(radius);
      depth -= (area * root + 0.1f * area - wanted) / (w * (1.5f * root + 0.1f));
    }
    flow[below[i]] = wanted - 0.1f * w * depth;
  }
}
