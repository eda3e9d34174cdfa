constant int weight[5] = {1, 4, 6, 4, 1};

kernel void blur(int h, int w, global const uchar *restrict in, global uchar *restrict out) {
  int y = get_global_id(1), x = get_global_id(0);
  int3 sum = 0;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++) {
      int at = clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1);
      sum += weight[dy + 2] * weight[dx + 2] * (int3)(in[3 * at], in[3 * at + 1], in[3 * at + 2]);
    }
  vstore3(convert_uchar3((sum + 128) >> 8), y * w + x, out);
}
