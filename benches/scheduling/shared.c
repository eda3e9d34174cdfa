/* One step of a time loop: each element goes on from where the last step left it. */
void step(int n, int rounds, unsigned y[n]) {
  for (int i = 0; i < n; i++) {
    unsigned value = y[i];
    for (int k = 0; k < rounds; k++) value = (value ^ value >> 7) * 2654435761u + 1;
    y[i] = value;
  }
}

void touch(int n, const int x[n], int y[n]) {
  for (int i = 0; i < n; i++) y[i] = x[i];
}
