#define AT(i, j, k) (((k) * ny + (j)) * nx + (i))

// Physics: one step of the wave equation in three dimensions, with the loops in the wrong order. Bound by memory.
// inputs: nx = 150; ny = 140; nz = 130; courant = 0.25; before = uniform(nx * ny * nz); now = uniform(nx * ny * nz); after = zeros(nx * ny * nz)
void wave(int nx, int ny, int nz, double courant, const double *before, const double *now, double *after) {
#pragma omp parallel for
  for (int i = 1; i < nx - 1; i++)
    for (int j = 1; j < ny - 1; j++)
      for (int k = 1; k < nz - 1; k++) {
        double laplacian = now[AT(i - 1, j, k)] + now[AT(i + 1, j, k)] + now[AT(i, j - 1, k)] + now[AT(i, j + 1, k)] +
                           now[AT(i, j, k - 1)] + now[AT(i, j, k + 1)] - 6 * now[AT(i, j, k)];
        after[AT(i, j, k)] = 2 * now[AT(i, j, k)] - before[AT(i, j, k)] + courant * laplacian;
      }
}
