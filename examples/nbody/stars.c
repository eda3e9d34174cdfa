/* Stars in a plane. All is in integers, so every device gives the same frames, a board's GPU too. */

enum { SIDE = 256, UNITS = 64, GRAVITY = 48, SOFTNESS = 400 };

/* A star is x, y and the two speeds, in 64ths of a pixel. */
void move(int n, int first, int count, const int stars[n][4], int moved[count][4]) {
  for (int i = 0; i < count; i++) {
    int x = stars[first + i][0], y = stars[first + i][1], pull_x = 0, pull_y = 0;
    for (int j = 0; j < n; j++) {
      int dx = (stars[j][0] - x) / 16, dy = (stars[j][1] - y) / 16, squared = dx * dx + dy * dy + SOFTNESS;
      pull_x += dx * GRAVITY * 16 / squared;
      pull_y += dy * GRAVITY * 16 / squared;
    }
    int speed_x = stars[first + i][2] + pull_x / n, speed_y = stars[first + i][3] + pull_y / n;
    moved[i][0] = x + speed_x, moved[i][1] = y + speed_y, moved[i][2] = speed_x, moved[i][3] = speed_y;
  }
}

void keep(int count, const int moved[count][4], int stars[count][4]) {
  for (int i = 0; i < count; i++)
    for (int k = 0; k < 4; k++) stars[i][k] = moved[i][k];
}

/* Each pixel's brightness, from 0 to 255. */
void shine(int n, const int stars[n][4], int light[SIDE][SIDE]) {
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++) {
      int sum = 0;
      for (int j = 0; j < n; j++) {
        int dx = (stars[j][0] >> 6) - x, dy = (stars[j][1] >> 6) - y, glow = 160 - 16 * (dx * dx + dy * dy);
        sum += glow > 0 ? glow : 0;
      }
      light[y][x] = sum < 255 ? sum : 255;
    }
}
