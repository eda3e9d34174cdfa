// Logarithms and powers. Each writes its argument as 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).

static int is_positive_normalf(float x) { return (x >= 0x1p-126f) & (x <= 0x1.fffffep127f); }
static int is_positive_normal(double x) { return (x >= 0x1p-1022) & (x <= 0x1.fffffffffffffp1023); }

// k and f of a positive normal number. Not every vector unit converts 64-bit integers, so k goes through 2^52 + k.
static float exponentf(float x) { return (float)((int)(bitsf(x) - 0x3f3504f3u) >> 23); }
static float fractionf(float x) { return from_bitsf(((bitsf(x) - 0x3f3504f3u) & 0x7fffffu) + 0x3f3504f3u) - 1.0f; }

static double exponent(double x) {
  return from_bits((bits(x) + 0x00095f6200000000ull) >> 52 | 0x4330000000000000ull) - (0x1p52 + 1023.0);
}

static double fraction(double x) {
  return from_bits(((bits(x) + 0x00095f6200000000ull) & 0xfffffffffffffull) + 0x3fe6a09e00000000ull) - 1.0;
}

// k of any other number. Where the logarithm is not finite, k is that logarithm.
static float rare_exponentf(float x) {
  float subnormal = exponentf(x * 0x1p23f) - 23.0f, pole = -infinityf(), invalid = from_bitsf(0x7fc00000u);
  return x == 0.0f ? pole : x < 0.0f ? invalid : x < 1.0f ? subnormal : x;
}

static double rare_exponent(double x) {
  double subnormal = exponent(x * 0x1p52) - 52.0, pole = -infinity(), invalid = from_bits(0x7ff8000000000000ull);
  return x == 0.0 ? pole : x < 0.0 ? invalid : x < 1.0 ? subnormal : x;
}

// log(1 + f) - f. For double it is shorter by way of log(1 + f) = 2 atanh(s / 2), where s = f - s f / 2.
static float log_tailf(float f) { return f * f * close_log_polynomialf(f); }

static double log_tail(double f) {
  double half = 0.5 * f, s = f / (half + 1.0), square = s * s;
  return s * (square * log_polynomial(square) - half);
}

float fast_logf(float x) {
  float k = exponentf(x), f = fractionf(x);
  if (!is_positive_normalf(x)) k = rare_exponentf(x), f = fractionf(x * 0x1p23f);
  return k * 0.693147181f + (f * f * log_polynomialf(f) + f);
}

double fast_log(double x) {
  double k = exponent(x), f = fraction(x);
  if (!is_positive_normal(x)) k = rare_exponent(x), f = fraction(x * 0x1p52);
  return k * 0.6931471805599453 + (log_tail(f) + f);
}

float fast_log2f(float x) {
  float k = exponentf(x), f = fractionf(x);
  if (!is_positive_normalf(x)) k = rare_exponentf(x), f = fractionf(x * 0x1p23f);
  return (log_tailf(f) + f) * log2_ef() + k;
}

double fast_log2(double x) {
  double k = exponent(x), f = fraction(x);
  if (!is_positive_normal(x)) k = rare_exponent(x), f = fraction(x * 0x1p52);
  return (log_tail(f) + f) * log2_e() + k;
}

// log10(2) is in two parts, so that powers of ten give whole numbers.
float fast_log10f(float x) {
  float k = exponentf(x), f = fractionf(x);
  if (!is_positive_normalf(x)) k = rare_exponentf(x), f = fractionf(x * 0x1p23f);
  return k * 0x1.344p-2f + ((log_tailf(f) + f) * 0.434294482f + k * 4.60503898e-6f);
}

double fast_log10(double x) {
  double k = exponent(x), f = fraction(x);
  if (!is_positive_normal(x)) k = rare_exponent(x), f = fraction(x * 0x1p52);
  return k * 0x1.34413509f7p-2 + ((log_tail(f) + f) * 0.4342944819032518 + k * 0x1.3fde623e2566bp-43);
}

// What the sum 1 + x loses comes back through the derivative.
float fast_log1pf(float x) {
  float sum = 1.0f + x, lost = (x - (sum - 1.0f)) / sum;
  float k = exponentf(sum), f = fractionf(sum);
  if (!is_positive_normalf(sum)) k = rare_exponentf(sum), f = fractionf(sum * 0x1p23f);
  return copysignf(k * 0.693147181f + ((log_tailf(f) + (lost == lost ? lost : 0.0f)) + f), x);
}

double fast_log1p(double x) {
  double sum = 1.0 + x, lost = (x - (sum - 1.0)) / sum;
  double k = exponent(sum), f = fraction(sum);
  if (!is_positive_normal(sum)) k = rare_exponent(sum), f = fraction(sum * 0x1p52);
  return copysign(k * 0.6931471805599453 + ((log_tail(f) + (lost == lost ? lost : 0.0)) + f), x);
}

// log|x| is carried as high + low. Only `low` has rounding errors, so the result is good while y * low is small, which
// it is unless y is beyond 140 and the result beyond e^50 or e^-50. Zeros, underflow and integer powers of negative
// numbers are common enough to settle here; the C library takes what remains.
float fast_powf(float x, float y) {
  float a = fabsf(x), k = exponentf(a), f = fractionf(a);
  float half = 0.5f * f, s = f / (half + 1.0f), square = s * s;
  float lost = residualf(-s, half, f - s) * (0.25f * square + (1.0f - 0.5f * s));
  float high = k * ln2_highf() + s;
  float low = s * square * pow_polynomialf(square) + (k * ln2_lowf() + (((k * ln2_highf() - high) + s) + lost));
  float rest = y * low, power = y * high + rest, result = exp_of_productf(y, high, rest);
  int good = (fabsf(power) < 87.0f) & (fabsf(rest) < 0.5f);
  if (!(good & is_positive_normalf(x))) {
    float rounded = y + 0x1.8p23f;
    int whole = (fabsf(y) < 0x1p22f) & (rounded - 0x1.8p23f == y);
    int vanishes = (is_positive_normalf(a) & (power < -87.4f)) | ((a == 0.0f) & (y > 0.0f));
    result = from_bitsf(bitsf(vanishes ? 0.0f : result) | (whole ? bitsf(x) & bitsf(rounded) << 31 : 0u));
    if (!((vanishes | (good & is_positive_normalf(a))) & (whole | (bitsf(x) == bitsf(a)))))
      result = powf(x, y);
  }
  return result;
}

double fast_pow(double x, double y) {
  double a = fabs(x), k = exponent(a), f = fraction(a);
  double half = 0.5 * f, s = f / (half + 1.0), square = s * s;
  double lost = residual(-s, half, f - s) * (0.25 * square + 1.0) * (1.0 - 0.5 * s);
  double high = k * ln2_high() + s;
  double low = s * square * pow_polynomial(square) + (k * ln2_low() + (((k * ln2_high() - high) + s) + lost));
  double rest = y * low, power = y * high + rest, result = exp_of_product(y, high, rest);
  int good = (fabs(power) < 708.0) & (fabs(rest) < 0.5);
  if (!(good & is_positive_normal(x))) {
    double rounded = y + 0x1.8p52;
    int whole = (fabs(y) < 0x1p51) & (rounded - 0x1.8p52 == y);
    int vanishes = (is_positive_normal(a) & (power < -708.4)) | ((a == 0.0) & (y > 0.0));
    result = from_bits(bits(vanishes ? 0.0 : result) | (whole ? bits(x) & bits(rounded) << 63 : 0ull));
    if (!((vanishes | (good & is_positive_normal(a))) & (whole | (bits(x) == bits(a)))))
      result = pow(x, y);
  }
  return result;
}
