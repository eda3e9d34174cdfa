#include <math.h>

// Each stage works on a channel's whole block, in a buffer.
// inputs: frames = 32; channels = 256; eq = np.tile([0.2, 0.4, 0.2, -0.4, 0.2], (channels, 5, 1))
void by_stages(int frames, int channels, const float in[frames][channels], const float trim[channels],
               const float eq[channels][5][5], const float threshold[channels], const float send[channels][16],
               float z[channels][5][2], float level[channels], float bus[16][frames]) {
  float x[frames];
  for (int b = 0; b < 16; b++)
    for (int t = 0; t < frames; t++)
      bus[b][t] = 0;
  for (int c = 0; c < channels; c++) {
    for (int t = 0; t < frames; t++)
      x[t] = trim[c] * in[t][c];
    for (int s = 0; s < 5; s++) {
      float z0 = z[c][s][0], z1 = z[c][s][1];
      for (int t = 0; t < frames; t++) {
        float y = eq[c][s][0] * x[t] + z0;
        z0 = eq[c][s][1] * x[t] - eq[c][s][3] * y + z1;
        z1 = eq[c][s][2] * x[t] - eq[c][s][4] * y;
        x[t] = y;
      }
      z[c][s][0] = z0, z[c][s][1] = z1;
    }
    for (int t = 0; t < frames; t++) {
      float size = fabsf(x[t]);
      level[c] += (size > level[c] ? 0.01f : 0.0002f) * (size - level[c]);
      if (level[c] > threshold[c])
        x[t] *= sqrtf(threshold[c] / level[c]);
    }
    for (int b = 0; b < 16; b++)
      for (int t = 0; t < frames; t++)
        bus[b][t] += send[c][b] * x[t];
  }
}
