#include <stdint.h>

// Audio: the period of each frame of 16-bit samples, as the lag with the greatest autocorrelation.
// inputs: frames = 500; length = 1024; shortest = 40; longest = 400; samples = integers(frames * length, below=60000) - 30000; period = zeros(frames)
void pitch(int frames, int length, int shortest, int longest, const int16_t *samples, int *period) {
#pragma omp parallel for
  for (int f = 0; f < frames; f++) {
    const int16_t *frame = &samples[f * length];
    int64_t best = INT64_MIN;
    for (int lag = shortest; lag <= longest; lag++) {
      int64_t sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int i = 0; i < length - lag; i++) sum += frame[i] * frame[i + lag];
      if (sum > best) {
        best = sum;
        period[f] = lag;
      }
    }
  }
}
