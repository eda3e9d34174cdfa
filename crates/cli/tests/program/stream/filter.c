#include <math.h>

// A biquad, and a gain that follows each block's peak. So the answer depends on where blocks end.
void filter(int frames, int channels, float rate, float release, const float in[frames][channels], const float k[5],
            float z[channels][2], float level[channels], float out[frames][channels]) {
  for (int c = 0; c < channels; c++) {
    float peak = 0;
    for (int t = 0; t < frames; t++) {
      float x = in[t][c], y = k[0] * x + z[c][0];
      z[c][0] = k[1] * x - k[3] * y + z[c][1];
      z[c][1] = k[2] * x - k[4] * y;
      peak = fabsf(y) > peak ? fabsf(y) : peak;
      out[t][c] = y / sqrtf(1 + level[c]);
    }
    level[c] += (peak - level[c]) * frames / (frames + release * rate);
  }
}

#ifdef BLOCK
#include <stdio.h>

int main(void) {
  static float in[BLOCK][CHANNELS], out[BLOCK][CHANNELS], z[CHANNELS][2], level[CHANNELS];
  const float k[5] = {0.2f, 0.4f, 0.2f, -0.4f, 0.2f};
  FILE *source = fopen("in.raw", "rb"), *sink = fopen("out.raw", "wb");
  for (int frames; (frames = fread(in, sizeof *in, BLOCK, source));) {
    filter(frames, CHANNELS, 22050, 0.01f, in, k, z, level, out);
    fwrite(out, sizeof *out, frames, sink);
  }
  return fclose(sink);
}
#endif
