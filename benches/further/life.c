// Cellular automata: the Game of Life on a torus, with two buffers that swap.
// inputs: generations = 10; h = 512; w = 768; grid = integers(h * w, below=2); spare = zeros(h * w)
void life(int generations, int h, int w, unsigned char *grid, unsigned char *spare) {
  while (generations-- > 0) {
#pragma omp parallel for
    for (int y = 0; y < h; y++)
#pragma omp simd
      for (int x = 0; x < w; x++) {
        int neighbours = 0;
        for (int dy = -1; dy <= 1; dy++)
          for (int dx = -1; dx <= 1; dx++)
            if (dx || dy) neighbours += grid[(y + dy + h) % h * w + (x + dx + w) % w];
        spare[y * w + x] = neighbours == 3 || (neighbours == 2 && grid[y * w + x]);
      }
    unsigned char *old = grid;
    grid = spare;
    spare = old;
  }
}
