#include <math.h>

// All-pairs gravity in a time loop, so that every rank needs every body in every step.
void orbits(int steps, int n, float body[n][4], float speed[n][4]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) {
      float ax = 0, ay = 0, az = 0;
      for (int j = 0; j < n; j++) {
        float dx = body[j][0] - body[i][0], dy = body[j][1] - body[i][1], dz = body[j][2] - body[i][2];
        float r2 = dx * dx + dy * dy + dz * dz + 0.01f, pull = body[j][3] / (r2 * sqrtf(r2));
        ax += dx * pull, ay += dy * pull, az += dz * pull;
      }
      speed[i][0] += 1e-6f * ax, speed[i][1] += 1e-6f * ay, speed[i][2] += 1e-6f * az;
    }
    for (int i = 0; i < n; i++)
      for (int k = 0; k < 4; k++) body[i][k] += 1e-3f * speed[i][k];
  }
}
