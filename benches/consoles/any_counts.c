#include <math.h>

// The numbers of inputs, bands and buses are only known at run time, and the arrays are flat.
// inputs: frames = 32; channels = 256; inputs = 3; bands = 5; buses = 24; x = uniform(frames, channels, inputs); trim = uniform(channels, inputs); eq = np.tile([0.2, 0.4, 0.2, -0.4, 0.2], (channels, bands, 1)); send = uniform(channels, buses); z = zeros(channels, bands, 2); bus = zeros(frames, buses)
void any_counts(int frames, int channels, int inputs, int bands, int buses, const float *x, const float *trim,
                const float *eq, const float threshold[channels], const float *send, float *z, float level[channels],
                float *bus) {
  for (int at = 0; at < frames * buses; at++)
    bus[at] = 0;
  for (int c = 0; c < channels; c++)
    for (int t = 0; t < frames; t++) {
      float v = 0;
      for (int i = 0; i < inputs; i++)
        v += trim[c * inputs + i] * x[(t * channels + c) * inputs + i];
      for (int s = 0; s < bands; s++) {
        const float *k = eq + (c * bands + s) * 5;
        float *state = z + (c * bands + s) * 2;
        float y = k[0] * v + state[0];
        state[0] = k[1] * v - k[3] * y + state[1];
        state[1] = k[2] * v - k[4] * y;
        v = y;
      }
      float size = fabsf(v);
      level[c] += (size > level[c] ? 0.01f : 0.0002f) * (size - level[c]);
      if (level[c] > threshold[c])
        v *= sqrtf(threshold[c] / level[c]);
      for (int b = 0; b < buses; b++)
        bus[t * buses + b] += send[c * buses + b] * v;
    }
}
