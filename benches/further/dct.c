// Compression: the 8x8 cosine transform of every block of a picture, through a scratch block.
// inputs: h = 2160; w = 3840; basis = 0.5 * np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8)
void dct(int h, int w, const float basis[8][8], const unsigned char image[h][w], float coefficient[h][w]) {
#pragma omp parallel for
  for (int by = 0; by < h; by += 8)
    for (int bx = 0; bx < w; bx += 8) {
      float half[8][8];
      for (int u = 0; u < 8; u++)
#pragma omp simd
        for (int x = 0; x < 8; x++) {
          float sum = 0;
          for (int y = 0; y < 8; y++) sum += basis[u][y] * (image[by + y][bx + x] - 128);
          half[u][x] = sum;
        }
      for (int u = 0; u < 8; u++)
#pragma omp simd
        for (int v = 0; v < 8; v++) {
          float sum = 0;
          for (int x = 0; x < 8; x++) sum += half[u][x] * basis[v][x];
          coefficient[by + u][bx + v] = sum;
        }
    }
}
