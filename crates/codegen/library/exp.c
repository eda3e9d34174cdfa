// Exponentials, and the functions made from them. Each writes its argument as n ln 2 + r, with r small.

// Here n is rounded down, not to nearest, so that one factor 2^n covers every normal result. log2(e) is a little short,
// which keeps n in range at both ends, and so is the half, which makes exp(0) exactly 1.
float fast_expf(float x) {
  x = at_leastf(at_mostf(x, 89.0f), -87.5f);
  float rounded = (x * 1.4426947f - 0.499999f) + rounderf(), n = rounded - rounderf();
  float r = (x - n * ln2_highf()) - n * ln2_lowf();
  return (exp_polynomialf(r) * r + 1.0f) * power_of_twof(rounded);
}

double fast_exp(double x) {
  x = at_least(at_most(x, 710.0), -708.5);
  double rounded = (x * 1.442695040888962 - 0.499999999999998) + rounder(), n = rounded - rounder();
  double r = (x - n * ln2_high()) - n * ln2_low();
  return (exp_polynomial(r) * r + 1.0) * power_of_two(rounded);
}

float fast_exp2f(float x) {
  x = at_leastf(at_mostf(x, 128.0f), -127.0f);
  float nearest = x + rounderf(), rounded = x < nearest - rounderf() ? nearest - 1.0f : nearest;
  float r = x - (rounded - rounderf());
  return (exp2_polynomialf(r) * r + 1.0f) * power_of_twof(rounded);
}

double fast_exp2(double x) {
  x = at_least(at_most(x, 1024.0), -1023.0);
  double nearest = x + rounder(), rounded = x < nearest - rounder() ? nearest - 1.0 : nearest;
  double r = x - (rounded - rounder());
  return (exp2_polynomial(r) * r + 1.0) * power_of_two(rounded);
}

// exp(r) - 1, for |r| up to ln(2) / 2.
static float small_expm1f(float r) { return r * r * expm1_polynomialf(r) + r; }
static double small_expm1(double r) { return r * r * expm1_polynomial(r) + r; }

// exp(a * b + c), as if the argument were not rounded. c is small, and the result is well within the normal range.
static float exp_of_productf(float a, float b, float c) {
  float rounded = (a * b + c) * log2_ef() + rounderf(), n = rounded - rounderf(), scale = power_of_twof(rounded);
  return (small_expm1f(residualf(a, b, n * -ln2_highf()) + (c - n * ln2_lowf())) + 1.0f) * scale;
}

static double exp_of_product(double a, double b, double c) {
  double rounded = (a * b + c) * log2_e() + rounder(), n = rounded - rounder(), scale = power_of_two(rounded);
  return (small_expm1(residual(a, b, n * -ln2_high()) + (c - n * ln2_low())) + 1.0) * scale;
}

// This computes half the result, since 2^n itself may overflow.
float fast_expm1f(float x) {
  float clamped = at_leastf(at_mostf(x, 89.0f), -18.0f);
  float rounded = clamped * log2_ef() + (rounderf() - 1.0f), n = rounded - (rounderf() - 1.0f);
  float r = (clamped - n * ln2_highf()) - n * ln2_lowf(), scale = power_of_twof(rounded);
  float half = scale * small_expm1f(r) + (scale - 0.5f);
  return fabsf(x) < 0x1p-25f ? x : half + half;
}

double fast_expm1(double x) {
  double clamped = at_least(at_most(x, 710.0), -38.0);
  double rounded = clamped * log2_e() + (rounder() - 1.0), n = rounded - (rounder() - 1.0);
  double r = (clamped - n * ln2_high()) - n * ln2_low(), scale = power_of_two(rounded);
  double half = scale * small_expm1(r) + (scale - 0.5);
  return fabs(x) < 0x1p-54 ? x : half + half;
}

// exp(x) - 1 for tanh and erf. They flatten faster than n grows, so one part of ln 2 is enough.
static float rough_expm1f(float x) {
  float rounded = x * log2_ef() + rounderf(), scale = power_of_twof(rounded);
  return scale * small_expm1f(x - (rounded - rounderf()) * 0.693147181f) + (scale - 1.0f);
}

static double rough_expm1(double x) {
  double rounded = x * log2_e() + rounder(), scale = power_of_two(rounded);
  return scale * small_expm1(x - (rounded - rounder()) * 0.6931471805599453) + (scale - 1.0);
}

float fast_tanhf(float x) {
  float e = rough_expm1f(at_mostf(fabsf(x), 10.0f) * -2.0f);
  return copysignf(e / (e + 2.0f), x);
}

double fast_tanh(double x) {
  double e = rough_expm1(at_most(fabs(x), 20.0) * -2.0);
  return copysign(e / (e + 2.0), x);
}

float fast_erff(float x) {
  float a = at_mostf(fabsf(x), 4.0f);
  return copysignf(rough_expm1f(a * erf_polynomialf(a) - a), x);
}

double fast_erf(double x) {
  double a = at_most(fabs(x), 6.0);
  return copysign(rough_expm1(a * erf_polynomial(a) - a), x);
}

float fast_erfcf(float x) {
  float a = at_mostf(fabsf(x), 9.2f), u = a / (a + 3.0f);
  float bell = exp_of_productf(-a, a, 0.0f);
  float tail = (u * erfc_polynomialf(u - 0.375f) * bell + bell) / (2.0f * a + 1.0f);
  return x < 0.0f ? 2.0f - tail : x > 9.2f ? 0.0f : tail;
}

double fast_erfc(double x) {
  double a = at_most(fabs(x), 26.55), u = a / (a + 3.0);
  double bell = exp_of_product(-a, a, 0.0);
  double tail = (u * erfc_polynomial(u - 0.375) * bell + bell) / (2.0 * a + 1.0);
  return x < 0.0 ? 2.0 - tail : x > 26.55 ? 0.0 : tail;
}
