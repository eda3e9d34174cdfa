// Forward substitution in a sparse triangular matrix of 3 x 3 blocks, with four in each row beside the diagonal. The first n
// unknowns are known already, as after the first colour of a two-colour ordering.
// inputs: n = 30000; links = 0; x = uniform(2 * n, 3); block = 0.1 * uniform(4, 3, 3, n); column = earlier(n, 4, links)
void triangular(int n, const int column[4][n], const float block[4][3][3][n], const float inverse[3][3][n], const float b[3][n], float x[2 * n][3]) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) {
    float r0 = b[0][i], r1 = b[1][i], r2 = b[2][i];
    for (int k = 0; k < 4; k++) {
      float x0 = x[column[k][i]][0], x1 = x[column[k][i]][1], x2 = x[column[k][i]][2];
      r0 -= block[k][0][0][i] * x0 + block[k][0][1][i] * x1 + block[k][0][2][i] * x2;
      r1 -= block[k][1][0][i] * x0 + block[k][1][1][i] * x1 + block[k][1][2][i] * x2;
      r2 -= block[k][2][0][i] * x0 + block[k][2][1][i] * x1 + block[k][2][2][i] * x2;
    }
    for (int row = 0; row < 3; row++)
      x[n + i][row] = 0.3f * (inverse[row][0][i] * r0 + inverse[row][1][i] * r1 + inverse[row][2][i] * r2);
  }
}
