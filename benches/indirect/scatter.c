// A body that is too cheap to gain.
// inputs: n = 200000; links = 0; to, _ = pairs(n, links)
void scatter(int n, const int to[n], const float x[n], float y[2 * n]) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++)
    y[to[i]] = x[i] * x[i];
}
