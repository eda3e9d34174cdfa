// A resonant low-pass filter for `loopcast stream`. `band` and `low` are its state, kept from block to block.
void lowpass(int frames, int channels, float rate, float cutoff, const float in[frames][channels],
             float band[channels], float low[channels], float out[frames][channels]) {
  float g = 3.14159265f * cutoff / rate, scale = 1 / (1 + g * (g + 1));
  for (int c = 0; c < channels; c++)
    for (int t = 0; t < frames; t++) {
      float step = g * scale * (in[t][c] - low[c] - (g + 1) * band[c]);
      float middle = band[c] + step;
      // The tiny offset keeps a decaying state above the subnormal numbers, which are slow.
      band[c] = middle + step + 1e-20f;
      out[t][c] = low[c] + g * middle;
      low[c] = out[t][c] + g * middle;
    }
}
