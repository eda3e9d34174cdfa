#include <math.h>

// One frame of all channels at a time.
// inputs: frames = 32; channels = 256; eq = np.tile([0.2, 0.4, 0.2, -0.4, 0.2], (channels, 4, 1))
void by_frames(int frames, int channels, const float in[frames][channels][7], const float trim[channels][7],
               const float eq[channels][4][5], const float threshold[channels], const float send[channels][16],
               float z[channels][4][2], float level[channels], float bus[frames][16]) {
  for (int t = 0; t < frames; t++) {
    float sum[16] = {0};
    for (int c = 0; c < channels; c++) {
      float x = 0;
      for (int i = 0; i < 7; i++)
        x += trim[c][i] * in[t][c][i];
      for (int s = 0; s < 4; s++) {
        float y = eq[c][s][0] * x + z[c][s][0];
        z[c][s][0] = eq[c][s][1] * x - eq[c][s][3] * y + z[c][s][1];
        z[c][s][1] = eq[c][s][2] * x - eq[c][s][4] * y;
        x = y;
      }
      float size = fabsf(x);
      level[c] += (size > level[c] ? 0.01f : 0.0002f) * (size - level[c]);
      if (level[c] > threshold[c])
        x *= sqrtf(threshold[c] / level[c]);
      for (int b = 0; b < 16; b++)
        sum[b] += send[c][b] * x;
    }
    for (int b = 0; b < 16; b++)
      bus[t][b] = sum[b];
  }
}
