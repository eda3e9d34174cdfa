// Each channel's running sum, scaled.
void sums(int frames, int channels, float gain, const float in[channels][frames], float total[channels],
          float out[frames][channels]) {
  for (int c = 0; c < channels; c++)
    for (int t = 0; t < frames; t++) {
      total[c] += gain * in[c][t];
      out[t][c] = total[c];
    }
}

// Its writer keeps all of its parameters equal.
void agree(int frames, int n, int first, const int table[n], int last, int seen[2], int out[frames]) {
  int differing = first != last;
  for (int i = 0; i < n; i++)
    differing += table[i] != first;
  seen[0] = first, seen[1] += differing;
  for (int t = 0; t < frames; t++)
    out[t] = first;
}

void divide(int frames, const int in[frames], int out[frames]) {
  for (int t = 0; t < frames; t++)
    out[t] = 12 / in[t];
}

void halve(int frames, const float in[frames], float out[frames]) {
  for (int t = 0; t < frames; t++)
    out[t] = 0.5f * in[t];
}

void ramp(int frames, int next[1], float out[frames]) {
  for (int t = 0; t < frames; t++)
    out[t] = next[0]++;
}
