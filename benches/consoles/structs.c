#include <math.h>
#include <string.h>

enum { INPUTS = 2, BANDS = 6, BUSES = 12 };

struct band {
  float b0, b1, b2, a1, a2, x1, x2, y1, y2;
};

struct strip {
  float trim[INPUTS];
  struct band bands[BANDS];
  float threshold, attack, release, level;
  float send[BUSES];
};

static float filter(struct band *band, float x) {
  float y = band->b0 * x + band->b1 * band->x1 + band->b2 * band->x2 - band->a1 * band->y1 - band->a2 * band->y2;
  band->x2 = band->x1, band->x1 = x;
  band->y2 = band->y1, band->y1 = y;
  return y;
}

static float limit(struct strip *strip, float x) {
  float size = fabsf(x);
  strip->level += (size > strip->level ? strip->attack : strip->release) * (size - strip->level);
  return strip->level > strip->threshold ? x * strip->threshold / strip->level : x;
}

// Settings and state share one struct for each channel, and the filters are in direct form I.
// inputs: frames = 32; channels = 256; memory = 0.1 + 0.3 * uniform(channels, 72)
void structs(int frames, int channels, const float in[frames][channels][2], float memory[channels][72],
             float bus[frames][12]) {
  memset(bus, 0, frames * sizeof bus[0]);
  for (int c = 0; c < channels; c++) {
    struct strip *strip = (struct strip *)memory + c;
    for (int t = 0; t < frames; t++) {
      float x = 0;
      for (int i = 0; i < INPUTS; i++)
        x += strip->trim[i] * in[t][c][i];
      for (int s = 0; s < BANDS; s++)
        x = filter(&strip->bands[s], x);
      x = limit(strip, x);
      for (int b = 0; b < BUSES; b++)
        bus[t][b] += strip->send[b] * x;
    }
  }
}
