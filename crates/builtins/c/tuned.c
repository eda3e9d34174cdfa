/* Definitions that one kind of device uses in a built-in's place. Each has that built-in's parameters and answer. */

/* A shader's floats are not exact, but its integers are, and the floats above zero are one range of bit patterns. So this
   runs on ES 2.0 under exact maths too, where the plain form is refused. */
void relu_f32_by_bits(int n, const float in[n], float out[n]) {
  const int *from = (const int *)in, infinity = 0x7f800000;
  int *to = (int *)out;
  for (int i = 0; i < n; i++) to[i] = from[i] > 0 && from[i] <= infinity ? from[i] : 0;
}
