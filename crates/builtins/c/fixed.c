/* The kernels that accelerators may have. `src/fixed.rs` gives each its name, its id and the order of its arguments. */

void pocl_copy_i8(int n, const signed char in[n], signed char out[n]) {
  for (int i = 0; i < n; i++) out[i] = in[i];
}

void pocl_add_i8(int n, const signed char a[n], const signed char b[n], signed char out[n]) {
  for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
}

void pocl_add_i32(int n, const int a[n], const int b[n], int out[n]) {
  for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
}

void pocl_mul_i32(int n, const int a[n], const int b[n], int out[n]) {
  for (int i = 0; i < n; i++) out[i] = a[i] * b[i];
}

void pocl_vecadd_i3(int n, const uint8_t a[n], const uint8_t b[n], uint8_t out[n]) {
  for (int i = 0; i < n; i++) out[i] = (a[i] + b[i]) & 7;
}

void pocl_abs_f32(int n, const float in[n], float out[n]) {
  for (int i = 0; i < n; i++) out[i] = __builtin_fabsf(in[i]);
}

/* All that it does is outside memory. */
void pocl_ledblink(int leds, const int microseconds[1], const int times[1]) {}

void pocl_countred(int n, const int pixels[n], int count[1]) {
  int red = 0;
  for (int i = 0; i < n; i++) red += (pixels[i] & 255) > 100;
  count[0] = red;
}

void pocl_sgemm_local_f32(unsigned m, unsigned n, unsigned k, const float a[m][k], const float b[k][n], float c[m][n]) {
  for (unsigned i = 0; i < m; i++)
    for (unsigned j = 0; j < n; j++) {
      float sum = 0;
      for (unsigned p = 0; p < k; p++) sum += a[i][p] * b[p][j];
      c[i][j] = sum;
    }
}

/* The value of the bits of a 16-bit float. */
static inline float from_half(unsigned short bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 0 ? fraction * 0x1p-24f : (float)(1024 + fraction) * (float)(1 << (exponent & 30)) * (exponent & 1 ? 0x1p-24f : 0x1p-25f);
  if (exponent == 31) size = fraction ? __builtin_inff() * 0 : __builtin_inff();
  return bits >> 15 ? -size : size;
}

/* The matrices of these two are stored column by column. */
void pocl_sgemm_scale_tensor(unsigned m, unsigned n, unsigned k, const unsigned short a[k][m], const unsigned short b[n][k],
                             float c[n][m], float alpha, float beta) {
  for (unsigned j = 0; j < n; j++)
    for (unsigned i = 0; i < m; i++) {
      float sum = 0;
      for (unsigned p = 0; p < k; p++) sum += from_half(a[p][i]) * from_half(b[j][p]);
      c[j][i] = alpha * sum + beta * c[j][i];
    }
}

void pocl_sgemm_tensor(unsigned m, unsigned n, unsigned k, const unsigned short a[k][m], const unsigned short b[n][k], float c[n][m]) {
  for (unsigned j = 0; j < n; j++)
    for (unsigned i = 0; i < m; i++) {
      float sum = 0;
      for (unsigned p = 0; p < k; p++) sum += from_half(a[p][i]) * from_half(b[j][p]);
      c[j][i] = sum;
    }
}

#define OUTPUTS(size, taps, stride, dilation, padding) ((size + 2 * padding - dilation * (taps - 1) - 1) / stride + 1)
#define OUT_H OUTPUTS(h, fh, stride_h, dilation_h, padding_h)
#define OUT_W OUTPUTS(w, fw, stride_w, dilation_w, padding_w)

/* Each of the `groups` runs of filters sees its own `fc` channels. With a `beta` of zero, the output's old value does not count. */
void pocl_conv2d_nchw_f32(int n, int c, int h, int w, int k, int fc, int fh, int fw, int stride_h, int stride_w, int dilation_h,
                          int dilation_w, int padding_h, int padding_w, int groups, float alpha, float beta,
                          const float in[n][c][h][w], const float weights[k][fc][fh][fw], float out[n][k][OUT_H][OUT_W]) {
  int rows = OUT_H, columns = OUT_W;
  for (int image = 0; image < n; image++)
    for (int filter = 0; filter < k; filter++) {
      int first = filter / (k / groups) * fc;
      for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++) {
          float sum = 0;
          for (int channel = 0; channel < fc; channel++)
            for (int j = 0; j < fh; j++)
              for (int i = 0; i < fw; i++) {
                int row = y * stride_h + j * dilation_h - padding_h, column = x * stride_w + i * dilation_w - padding_w;
                if (row >= 0 && row < h && column >= 0 && column < w)
                  sum += in[image][first + channel][row][column] * weights[filter][channel][j][i];
              }
          out[image][filter][y][x] = beta == 0 ? alpha * sum : alpha * sum + beta * out[image][filter][y][x];
        }
    }
}

/* Where the centre of an output pixel falls in the input. */
static inline float source_of(int pixel, float scale) { return ((float)pixel + 0.5f) * scale - 0.5f; }

static inline int nearest(int pixel, float scale, int size) {
  float place = source_of(pixel, scale), below = __builtin_floorf(place);
  return clamp((int)below + (place - below >= 0.5f), 0, size - 1);
}

/* The grid's x runs down the rows, and so it is they that `width_scale` scales. */
void openvx_scale_image_nn_u8(int planes, int columns, int rows, int in_width, int in_height,
                              const uint8_t in[in_height][in_width][planes], uint8_t out[rows][columns][planes],
                              float width_scale, float height_scale) {
  for (int x = 0; x < rows; x++)
    for (int y = 0; y < columns; y++)
      for (int z = 0; z < planes; z++)
        out[x][y][z] = in[nearest(x, width_scale, in_height)][nearest(y, height_scale, in_width)][z];
}

/* The two middle weights are the other way round from the usual formula, as they are in PoCL. */
void openvx_scale_image_bl_u8(int planes, int height, int width, int in_width, int in_height,
                              const uint8_t in[planes][in_height][in_width], uint8_t out[planes][height][width],
                              float width_scale, float height_scale) {
  for (int z = 0; z < planes; z++)
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        float across = source_of(x, width_scale), down = source_of(y, height_scale);
        int column = (int)__builtin_floorf(across), row = (int)__builtin_floorf(down);
        float s = across - column, t = down - row;
        int left = clamp(column, 0, in_width - 1), right = clamp(column + 1, 0, in_width - 1);
        int top = clamp(row, 0, in_height - 1), bottom = clamp(row + 1, 0, in_height - 1);
        out[z][y][x] = (int)((1 - s) * (1 - t) * in[z][top][left] + s * (1 - t) * in[z][bottom][left] +
                             (1 - s) * t * in[z][top][right] + s * t * in[z][bottom][right]);
      }
}

void openvx_convert_depth_u8_f32(int n, const uint8_t in[n], float out[n], float norm, float offset) {
  for (int i = 0; i < n; i++) out[i] = (in[i] - offset) / norm;
}

void openvx_minmaxloc_u8(int h, int w, const uint8_t in[h][w], uint8_t min[1], uint8_t max[1], unsigned minloc[2], unsigned maxloc[2]) {
  int least = 255, least_x = 0, least_y = 0, most = 0, most_x = 0, most_y = 0;
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      if (in[y][x] < least) least = in[y][x], least_x = x, least_y = y;
      if (in[y][x] > most) most = in[y][x], most_x = x, most_y = y;
    }
  min[0] = least, minloc[0] = least_x, minloc[1] = least_y;
  max[0] = most, maxloc[0] = most_x, maxloc[1] = most_y;
}
