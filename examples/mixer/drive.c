#include <math.h>

// An insert: soft clipping, and then a low-pass at about `tone` Hz. Each channel has its own `low`.
void overdrive(int frames, float rate, float x[frames], float drive, float tone, float low[1]) {
  float share = tone / (tone + rate / 6.2832f);
  for (int t = 0; t < frames; t++) {
    float clipped = drive * x[t] / (1 + fabsf(drive * x[t]));
    low[0] += share * (0.25f * clipped - low[0]) + 1e-20f; // the last term keeps subnormals away
    x[t] = low[0];
  }
}
