#include <math.h>

// The channel is the last subscript of every array. Twelve bands feed a stereo pair.
// inputs: frames = 32; channels = 256; eq = 0.1 + 0.3 * uniform(12, 5, channels)
void by_fields(int frames, int channels, const float in[frames][channels], const float eq[12][5][channels],
               const float pan[channels], float z[12][2][channels], float peak[channels], float left[frames],
               float right[frames]) {
  for (int t = 0; t < frames; t++)
    left[t] = right[t] = 0;
  for (int c = 0; c < channels; c++)
    for (int t = 0; t < frames; t++) {
      float x = in[t][c];
      for (int s = 0; s < 12; s++) {
        float y = eq[s][0][c] * x + z[s][0][c];
        z[s][0][c] = eq[s][1][c] * x - eq[s][3][c] * y + z[s][1][c];
        z[s][1][c] = eq[s][2][c] * x - eq[s][4][c] * y;
        x = y;
      }
      peak[c] = fabsf(x) > peak[c] ? fabsf(x) : peak[c];
      left[t] += (1 - pan[c]) * x;
      right[t] += pan[c] * x;
    }
}
