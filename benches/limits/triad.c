// STREAM's triad, repeated inside one team of threads so that starting them costs nothing.
// inputs: sweeps = 1; n = 1000; scale = 3
void triad(int sweeps, long n, float scale, const float b[n], const float c[n], float a[n]) {
#pragma omp parallel
  for (int sweep = 0; sweep < sweeps; sweep++) {
#pragma omp for simd schedule(static)
    for (long i = 0; i < n; i++) a[i] = b[i] + scale * c[i];
  }
}
