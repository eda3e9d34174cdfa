// The functions of fused.c, for processors without a fused multiply-add.

static float residualf(float a, float b, float c) { return (float)((double)a * b + c); }

// The first 26 bits, so that the product of two is exact.
static double head(double x) { return from_bits(bits(x) & 0xfffffffff8000000ull); }

static double residual(double a, double b, double c) {
  double a_head = head(a), b_head = head(b);
  return (a_head * b_head + c) + (a_head * (b - b_head) + (a - a_head) * b);
}

// Each part of pi but the last has 32 bits, so its product with an n of 21 bits is exact.
static float minus_half_turnsf(float x, float n) {
  return (float)((x - n * 0x1.921fb544p1) - n * 0x1.0b4611a626331p-33);
}

static double minus_half_turns(double x, double n) {
  return (((x - n * 0x1.921fb544p1) - n * 0x1.0b4611a6p-33) - n * 0x1.3198a2ep-68) - n * 0x1.b839a252049c1p-103;
}
