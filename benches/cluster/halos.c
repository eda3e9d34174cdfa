/* heat.c with a halo exchange written by hand: halos STEPS N FILE. The file has the field's floats, and gets the result. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void sweep(int rows, int n, float u[rows + 2][n], float next[rows + 2][n]) {
  for (int i = 1; i <= rows; i++)
    for (int j = 1; j < n - 1; j++) next[i][j] = 0.2f * (u[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
  for (int i = 1; i <= rows; i++)
    for (int j = 1; j < n - 1; j++) u[i][j] = next[i][j];
}

int main(int count, char **words) {
  int rank, ranks, steps = atoi(words[1]), n = atoi(words[2]);
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int first = (long)(n - 2) * rank / ranks, rows = (long)(n - 2) * (rank + 1) / ranks - first;
  int above = rank ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  float(*u)[n] = malloc((rows + 2) * sizeof *u), (*next)[n] = calloc(rows + 2, sizeof *u);
  FILE *file = fopen(words[3], "r+");

  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  if (!file || fseek(file, first * sizeof *u, SEEK_SET) || !fread(u, (rows + 2) * sizeof *u, 1, file)) return 1;
  for (int t = 0; t < steps; t++) {
    MPI_Request requests[4];
    MPI_Irecv(u[0], n, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(u[rows + 1], n, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(u[1], n, MPI_FLOAT, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(u[rows], n, MPI_FLOAT, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    sweep(rows, n, u, next);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (!rank) printf("%f\n", MPI_Wtime() - start);

  if (fseek(file, (first + 1) * sizeof *u, SEEK_SET) || !fwrite(u[1], rows * sizeof *u, 1, file) || fclose(file)) return 1;
  return MPI_Finalize();
}
