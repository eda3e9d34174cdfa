kernel void spread(int steps, int n, global const float *restrict u, global float *restrict next) {
  int i = get_global_id(1) + 1, j = get_global_id(0) + 1, at = i * n + j;
  next[at] = 0.2f * (u[at] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
}

kernel void copy_back(int steps, int n, global float *restrict u, global const float *restrict next) {
  int i = get_global_id(1) + 1, j = get_global_id(0) + 1;
  u[i * n + j] = next[i * n + j];
}
