#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#define RADIUS 2

// Vision: for each pixel, the shift at which a window of the other view matches best.
// inputs: h = 200; w = 360; shifts = 32
void stereo(int h, int w, int shifts, const uint8_t left[h][w], const uint8_t right[h][w], uint8_t disparity[h][w]) {
#pragma omp parallel for
  for (int y = RADIUS; y < h - RADIUS; y++)
    for (int x = shifts + RADIUS; x < w - RADIUS; x++) {
      int best = INT_MAX, best_shift = 0;
      for (int d = 0; d < shifts; d++) {
        int cost = 0;
        for (int j = -RADIUS; j <= RADIUS; j++)
          for (int i = -RADIUS; i <= RADIUS; i++)
            cost += abs(left[y + j][x + i] - right[y + j][x + i - d]);
        if (cost < best) {
          best = cost;
          best_shift = d;
        }
      }
      disparity[y][x] = best_shift;
    }
}
