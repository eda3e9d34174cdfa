// Neighbouring pixels leave the inner loop at different times.
// inputs: h = 150; w = 203; limit = 256; slack = 0.01
void mandelbrot(int h, int w, int limit, int count[h][w]) {
  for (int row = 0; row < h; row++) // parallel, threads
    for (int col = 0; col < w; col++) { // parallel, lanes
      float cr = -2.0f + 3.0f * col / w, ci = -1.0f + 2.0f * row / h;
      float zr = 0, zi = 0;
      int k = 0;
      while (k < limit && zr * zr + zi * zi <= 4.0f) {
        float t = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = t;
        k++;
      }
      count[row][col] = k;
    }
}
