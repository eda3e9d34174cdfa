#if defined __AVX512F__
#define LANES 16
#elif defined __AVX__
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12

typedef float vector __attribute__((vector_size(4 * LANES)));

// Enough independent multiply-adds to fill every pipe, with no memory traffic. Returns the operations done.
// inputs: threads = 1; steps = 1000000; decay = 0.5; gain = 0.25
double peak(int threads, long steps, float decay, float gain, float sink[threads]) {
#pragma omp parallel for num_threads(threads)
  for (int t = 0; t < threads; t++) {
    vector chain[CHAINS];
    for (int c = 0; c < CHAINS; c++)
      for (int lane = 0; lane < LANES; lane++) chain[c][lane] = gain * (t + c * LANES + lane);
    for (long step = 0; step < steps; step++)
#pragma GCC unroll 12
      for (int c = 0; c < CHAINS; c++) chain[c] = chain[c] * decay + gain;
    for (int c = 0; c < CHAINS; c++)
      for (int lane = 0; lane < LANES; lane++) sink[t] += chain[c][lane];
  }
  return 2.0 * threads * steps * CHAINS * LANES;
}
