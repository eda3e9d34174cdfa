// What every part of the fast maths library uses. The parts are joined into one text, without a preprocessor.
//
// Names follow math.h: a final f means float. Every function must be right whether or not `a * b + c` is fused.
// Conditions are joined by & and |, which need no branch. An `if` guards work that few arguments need.

typedef unsigned int u32;
typedef unsigned long long u64;

void *memcpy(void *, const void *, unsigned long);
float fabsf(float), copysignf(float, float), fmaf(float, float, float);
float sinf(float), cosf(float), tanf(float), powf(float, float);
double fabs(double), copysign(double, double), fma(double, double, double);
double sin(double), cos(double), tan(double), pow(double, double);

static u32 bitsf(float x) {
  u32 result;
  memcpy(&result, &x, sizeof result);
  return result;
}

static float from_bitsf(u32 bits) {
  float result;
  memcpy(&result, &bits, sizeof result);
  return result;
}

static u64 bits(double x) {
  u64 result;
  memcpy(&result, &x, sizeof result);
  return result;
}

static double from_bits(u64 bits) {
  double result;
  memcpy(&result, &bits, sizeof result);
  return result;
}

static float infinityf(void) { return from_bitsf(0x7f800000u); }
static double infinity(void) { return from_bits(0x7ff0000000000000ull); }

// Each of these keeps a NaN in x.
static float at_mostf(float x, float high) { return high < x ? high : x; }
static float at_leastf(float x, float low) { return low > x ? low : x; }
static double at_most(double x, double high) { return high < x ? high : x; }
static double at_least(double x, double low) { return low > x ? low : x; }

// Adding this to a small number rounds it to an integer n, and leaves n plus the exponent bias in the lowest bits.
static float rounderf(void) { return 0x1.8p23f + 127.0f; }
static double rounder(void) { return 0x1.8p52 + 1023.0; }

// 2^n from such a sum: 0 just below the normal range, and infinity just above it.
static float power_of_twof(float rounded) { return from_bitsf(bitsf(rounded) << 23); }
static double power_of_two(double rounded) { return from_bits(bits(rounded) << 52); }

// ln 2 in two parts. The product of the first and an exponent is exact.
static float ln2_highf(void) { return 0x1.62e4p-1f; }
static float ln2_lowf(void) { return 0x1.7f7d1cp-20f; }
static double ln2_high(void) { return 0x1.62e42fefa38p-1; }
static double ln2_low(void) { return 0x1.ef35793c7673p-45; }

static float log2_ef(void) { return 1.44269504f; }
static double log2_e(void) { return 1.4426950408889634; }
