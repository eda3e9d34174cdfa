/* Rescaling and ReLU, whose parameters differ with the type. */

void rescale_u8(int n, const uint8_t in[n], int scale, int shift, int offset, uint8_t out[n]) {
  for (int i = 0; i < n; i++) out[i] = clamp((in[i] * scale >> (shift & 31)) + offset, 0, 255);
}

void rescale_i32(int n, const int in[n], int scale, int shift, int offset, int out[n]) {
  for (int i = 0; i < n; i++) out[i] = (int)((int64_t)in[i] * scale >> (shift & 63)) + offset;
}

void rescale_f32(int n, const float in[n], float scale, float offset, float out[n]) {
  for (int i = 0; i < n; i++) out[i] = in[i] * scale + offset;
}

void relu_u8(int n, const uint8_t in[n], uint8_t zero, uint8_t out[n]) {
  for (int i = 0; i < n; i++) out[i] = in[i] > zero ? in[i] : zero;
}

void relu_i32(int n, const int in[n], int out[n]) {
  for (int i = 0; i < n; i++) out[i] = in[i] > 0 ? in[i] : 0;
}

void relu_f32(int n, const float in[n], float out[n]) {
  for (int i = 0; i < n; i++) out[i] = in[i] > 0 ? in[i] : 0;
}
