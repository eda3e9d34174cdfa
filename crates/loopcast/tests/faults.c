void time_loop(int n, const unsigned x[n], unsigned y[n], unsigned z[n]) {
  unsigned *from = y, *to = z;
  for (int t = 0; t < 3; t++) {
    for (int i = 1; i < n - 1; i++) to[i] = from[i - 1] + 3 * from[i + 1] + x[i];
    unsigned *swap = from;
    from = to, to = swap;
  }
}

void update(int n, const unsigned x[n], unsigned y[n], unsigned z[n]) {
  for (int i = 0; i < n; i++) y[i] = 3 * y[i] + x[i], z[i] = x[i] + 1;
}

unsigned reduction(int n, const unsigned x[n], unsigned y[n], unsigned z[n]) {
  unsigned sum = 7;
  for (int i = 0; i < n; i++) sum += x[i] ^ y[i] ^ z[i];
  return sum;
}

/* The host changes an array between two launches, from the result of the first. */
unsigned feedback(int n, const unsigned x[n], unsigned y[n], unsigned z[n]) {
  unsigned sum = 0;
  for (int i = 0; i < n; i++) sum += y[i]++;
  z[5] += sum + y[9];
  for (int i = 0; i < n; i++) z[i] += x[i] * sum;
  return sum;
}

/* It takes several kernels, and the last adds to what was there. */
void histogram(int n, const unsigned x[n], unsigned y[n], unsigned z[n]) {
  for (int i = 0; i < n; i++) y[x[i] & 63] += z[i];
}

/* Its bounds are checked as it runs, so what it writes is saved first. */
void gather(int n, const unsigned x[n], unsigned y[n], unsigned z[n]) {
  for (int i = 0; i < n; i++) y[i] += z[x[i]];
}
