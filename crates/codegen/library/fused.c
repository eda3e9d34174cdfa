// The steps that need more than working precision, for processors with a fused multiply-add.

// a * b + c, where most of the product cancels.
static float residualf(float a, float b, float c) { return fmaf(a, b, c); }
static double residual(double a, double b, double c) { return fma(a, b, c); }

// x - n pi, for the nearest multiple n of 1 or of 1/2. The parts of pi are all positive, which keeps -0.
static float minus_half_turnsf(float x, float n) {
  return fmaf(n, -0x1.846988p-47f, fmaf(n, -0x1.4442dp-23f, fmaf(n, -0x1.921fb4p1f, x)));
}

static double minus_half_turns(double x, double n) {
  return fma(n, -0x1.c1cd129024e08p-106, fma(n, -0x1.1a62633145c06p-53, fma(n, -0x1.921fb54442d18p1, x)));
}
