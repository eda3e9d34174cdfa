kernel void mandelbrot(int h, int w, int limit, global int *count) {
  int row = get_global_id(1), col = get_global_id(0);
  float cr = -2.0f + 3.0f * col / w, ci = -1.0f + 2.0f * row / h;
  float zr = 0, zi = 0;
  int k = 0;
  while (k < limit && zr * zr + zi * zi <= 4.0f) {
    float t = zr * zr - zi * zi + cr;
    zi = 2.0f * zr * zi + ci;
    zr = t;
    k++;
  }
  count[row * w + col] = k;
}
