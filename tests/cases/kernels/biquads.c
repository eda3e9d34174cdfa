// A recurrence along time, independent across channels; frames are interleaved as in a WAV file.
// inputs: frames = 1200; channels = 250; k = cycle(0.2, 0.4, 0.2, -0.4, 0.2)
void biquads(int frames, int channels, const float k[channels][5],
             const float in[frames][channels], float out[frames][channels]) {
  for (int c = 0; c < channels; c++) { // parallel, lanes, threads
    float z1 = 0, z2 = 0;
    for (int t = 0; t < frames; t++) { // sequential
      float x = in[t][c], y = k[c][0] * x + z1;
      z1 = k[c][1] * x - k[c][3] * y + z2;
      z2 = k[c][2] * x - k[c][4] * y;
      out[t][c] = y;
    }
  }
}
