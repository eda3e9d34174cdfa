// Block functions, each of which asks something else of a persistent kernel.
#include <math.h>
#include <stdint.h>

// inputs: frames = 33; channels = 300; z = uniform
void channels_with_state(int frames, int channels, const float in[frames][channels], const float k[channels][2],
                         float z[channels], float out[frames][channels]) {
  for (int c = 0; c < channels; c++) // parallel, threads
    for (int t = 0; t < frames; t++) {
      z[c] = k[c][0] * in[t][c] + k[c][1] * z[c];
      out[t][c] = z[c] / (1 + sqrtf(fabsf(z[c])));
    }
}

// The leader's own work between launches, in a loop that it leaves early, with arrays that change places.
// inputs: n = 700; steps = 9; a = uniform; gain = 0.75
int between_launches(int n, int steps, double gain, float a[n], float b[n], int16_t log[steps]) {
  float *from = a, *to = b;
  int step = 0;
  for (; step < steps; step++) {
    float bias = from[step] * gain;
    if (step % 3 == 2)
      for (int i = 0; i < n; i++) // parallel, threads
        to[i] = bias - from[i];
    else
      for (int i = 1; i < n - 1; i++) // parallel, threads
        to[i] = (from[i - 1] + from[i + 1]) * 0.5f + bias;
    float *last = from;
    from = to, to = last;
    if (step == 6 && from[1] == from[1]) break;
  }
  log[0] = step;
  return step;
}

// inputs: n = 5000; x = below(50); x[4000] = 77; x[4500] = 77
long reductions(int n, const int x[n], int found[3], float scaled[n]) {
  long sum = 7;
  int most = -1, at = -1;
  for (int i = 0; i < n; i++) { // reduction, threads
    sum += x[i];
    if (x[i] > most) most = x[i], at = i;
  }
  found[0] = most, found[1] = at;
  for (int i = 0; i < n; i++) // parallel, threads
    scaled[i] = x[i] / (float)most;
  return sum;
}

// inputs: n = 3000; bin = below(64)
void histogram(int n, const uint8_t bin[n], int count[64]) {
  for (int i = 0; i < n; i++) // reduction, threads
    count[bin[i] & 63]++;
}

// Its subscripts are tested as it runs, so it saves what it changes.
// inputs: n = 1001; m = 40; at = below(40); y = uniform
void lookup(int n, int m, const int at[n], const float table[m], float y[n]) {
  static const float weight[4] = {0.5f, 0.25f, 2, 3};
  for (int i = 0; i < n; i++) // parallel, threads
    y[i] += table[at[i]] * weight[i & 3];
}

// inputs: rows = 270; n = 21
void local_arrays(int rows, int n, const float x[rows][n], float y[rows][n]) {
  float first[rows];
  for (int r = 0; r < rows; r++) // parallel, threads
    first[r] = x[r][0] * 2;
  for (int r = 0; r < rows; r++) { // parallel, threads
    float row[n];
    for (int i = 0; i < n; i++) row[i] = x[r][i] + first[rows - 1 - r];
    for (int i = 0; i < n; i++) y[r][i] = row[n - 1 - i] * row[i];
  }
}

// No loop of it is parallel.
// inputs: frames = 100; rate = 48000; depth = 0.25
void one_channel(int frames, unsigned short rate, float depth, const float in[frames], double phase[1], float out[frames]) {
  for (int t = 0; t < frames; t++) {
    phase[0] += 440.0 / rate;
    if (phase[0] > 0.5) phase[0] -= 1;
    out[t] = in[t] * (1 - depth * (float)fabs(phase[0]));
  }
}
