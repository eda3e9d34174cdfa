#include <math.h>

// All-pairs gravity; each body is x, y, z and mass.
// inputs: n = 701
void nbody(int n, const float body[n][4], float accel[n][3]) {
  for (int i = 0; i < n; i++) { // parallel, lanes, threads
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      float dx = body[j][0] - body[i][0];
      float dy = body[j][1] - body[i][1];
      float dz = body[j][2] - body[i][2];
      float r2 = dx * dx + dy * dy + dz * dz + 0.01f;
      float pull = body[j][3] / (r2 * sqrtf(r2));
      ax += dx * pull;
      ay += dy * pull;
      az += dz * pull;
    }
    accel[i][0] = ax;
    accel[i][1] = ay;
    accel[i][2] = az;
  }
}
