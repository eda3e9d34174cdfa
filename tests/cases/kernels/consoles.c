// Channels with state that are summed in order: a recurrence for each channel, and then a sum for each frame.
#include <math.h>

// inputs: frames = 32; channels = 67; eq = cycle(0.2, 0.4, 0.2, 0 - 0.4, 0.2); bus = uniform
// inputs: frames = 75; channels = 35; eq = 0.3 * uniform; z = uniform
// inputs: frames = 1; channels = 1
void console(int frames, int channels, const float in[frames][channels][7], const float trim[channels][7],
             const float eq[channels][5][5], const float threshold[channels], const float send[channels][16],
             float z[channels][5][2], float level[channels], float bus[frames][16]) {
  for (int c = 0; c < channels; c++) // sequential, threads, lanes, "split into 2 loops", "2 of them parallel", "neighbouring elements"
    for (int t = 0; t < frames; t++) { // sequential, threads, "moved outside"
      float x = 0;
      for (int i = 0; i < 7; i++)
        x += trim[c][i] * in[t][c][i];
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
      for (int b = 0; b < 16; b++)
        bus[t][b] += send[c][b] * x;
    }
}

// inputs: frames = 33; channels = 70; bands = 3; eq = 0.3 * uniform; z = uniform
// inputs: frames = 40; channels = 21; bands = 0
// inputs: frames = 0; channels = 200; bands = 2; z = uniform
void any_bands(int frames, int channels, int bands, const float in[frames][channels],
               const float eq[channels][bands][3], float z[channels][bands][2], float out[frames][channels]) {
  for (int c = 0; c < channels; c++) // parallel, threads, lanes, "packed into panels"
    for (int t = 0; t < frames; t++) {
      float x = in[t][c];
      for (int s = 0; s < bands; s++) {
        float y = eq[c][s][0] * x + z[c][s][0];
        z[c][s][0] = eq[c][s][1] * x + z[c][s][1];
        z[c][s][1] = eq[c][s][2] * y;
        x = y;
      }
      out[t][c] = x;
    }
}

// inputs: frames = 37; channels = 50; bands = 4; z = uniform
void by_stages(int frames, int channels, int bands, const float in[frames][channels], const float pole[channels][bands],
               const float limit[channels], float z[channels][bands], float sum[frames]) {
  for (int c = 0; c < channels; c++) { // sequential, threads, lanes, "split into 2 loops", "packed into panels"
    float x[frames];
    for (int t = 0; t < frames; t++)
      x[t] = in[t][c];
    for (int s = 0; s < bands; s++)
      for (int t = 0; t < frames; t++)
        x[t] = z[c][s] += pole[c][s] * (x[t] - z[c][s]);
    for (int t = 0; t < frames; t++)
      sum[t] += limit[c] * x[t];
  }
}
