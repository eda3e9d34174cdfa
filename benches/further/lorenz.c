typedef struct {
  double x, y, z;
} state;

static state slope(state s, double rho) {
  return (state){10 * (s.y - s.x), s.x * (rho - s.z) - s.y, s.x * s.y - 8.0 / 3.0 * s.z};
}

static state advance(state s, state by, double dt) { return (state){s.x + dt * by.x, s.y + dt * by.y, s.z + dt * by.z}; }

// Physics: a parameter sweep of a differential equation by Runge-Kutta, with structs passed by value.
// inputs: runs = 4000; steps = 400; dt = 0.005; rho = 10 + 20 * uniform(runs)
void lorenz(int runs, int steps, double dt, const double rho[runs], double last[runs][3]) {
#pragma omp parallel for simd
  for (int r = 0; r < runs; r++) {
    state s = {1, 1, 1};
    for (int t = 0; t < steps; t++) {
      state k1 = slope(s, rho[r]);
      state k2 = slope(advance(s, k1, dt / 2), rho[r]);
      state k3 = slope(advance(s, k2, dt / 2), rho[r]);
      state k4 = slope(advance(s, k3, dt), rho[r]);
      s = advance(advance(advance(advance(s, k1, dt / 6), k2, dt / 3), k3, dt / 3), k4, dt / 6);
    }
    last[r][0] = s.x;
    last[r][1] = s.y;
    last[r][2] = s.z;
  }
}
