#include <math.h>

// Each input and each bus has its frames side by side, as in most plug-in interfaces.
// inputs: frames = 32; channels = 256; eq = np.tile([0.2, 0.4, 0.2, -0.4, 0.2], (channels, 5, 1))
void planar(int frames, int channels, const float in[channels][4][frames], const float trim[channels][4],
            const float eq[channels][5][5], const float threshold[channels], const float send[channels][8],
            float z[channels][5][2], float level[channels], float bus[8][frames]) {
  for (int b = 0; b < 8; b++)
    for (int t = 0; t < frames; t++)
      bus[b][t] = 0;
  for (int c = 0; c < channels; c++)
    for (int t = 0; t < frames; t++) {
      float x = 0;
      for (int i = 0; i < 4; i++)
        x += trim[c][i] * in[c][i][t];
      for (int s = 0; s < 5; s++) {
        float y = eq[c][s][0] * x + z[c][s][0];
        z[c][s][0] = eq[c][s][1] * x - eq[c][s][3] * y + z[c][s][1];
        z[c][s][1] = eq[c][s][2] * x - eq[c][s][4] * y;
        x = y;
      }
      float size = fabsf(x);
      level[c] += (size > level[c] ? 0.01f : 0.0002f) * (size - level[c]);
      if (level[c] > threshold[c])
        x *= sqrtf(threshold[c] / level[c]);
      for (int b = 0; b < 8; b++)
        bus[b][t] += send[c][b] * x;
    }
}
