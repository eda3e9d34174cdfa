// Measures the fast maths library against the C library in a wider type.
//
// Usage: measure STRIDE [NAME]. Float functions of one argument get every STRIDE-th float; the others get about as many
// samples. Each function gives a line: its name, its worst error in ULP and the arguments there. A wrong NaN, infinity
// or sign of zero counts as an infinite error. So does a broken promise, such as that exp(0) is 1.
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must be wider than double");

#define UNARY(X) \
  X(fast, exp) X(fast, exp2) X(fast, expm1) X(fast, log) X(fast, log2) X(fast, log10) X(fast, log1p) X(fast, sin) \
  X(fast, cos) X(paired, sin) X(paired, cos) X(fast, tan) X(fast, atan) X(fast, tanh) X(fast, erf) X(fast, erfc)
#define BINARY(X) X(fast, pow) X(fast, atan2)

#define ADAPT_UNARY(kind, name) \
  float kind##_##name##f(float); \
  double kind##_##name(double); \
  static double kind##name##_ours(int single, double x, double y) { \
    return (void)y, single ? kind##_##name##f(x) : kind##_##name(x); \
  } \
  static long double kind##name##_true(int single, double x, double y) { \
    return (void)y, single ? name(x) : name##l(x); \
  }
#define ADAPT_BINARY(kind, name) \
  float kind##_##name##f(float, float); \
  double kind##_##name(double, double); \
  static double kind##name##_ours(int single, double x, double y) { \
    return single ? kind##_##name##f(x, y) : kind##_##name(x, y); \
  } \
  static long double kind##name##_true(int single, double x, double y) { return single ? name(x, y) : name##l(x, y); }
UNARY(ADAPT_UNARY)
BINARY(ADAPT_BINARY)

typedef struct {
  const char *name;
  int arity;
  double (*ours)(int single, double x, double y);
  long double (*truth)(int single, double x, double y);
} function;

#define LIST_UNARY(kind, name) {#kind "_" #name, 1, kind##name##_ours, kind##name##_true},
#define LIST_BINARY(kind, name) {#kind "_" #name, 2, kind##name##_ours, kind##name##_true},
static const function functions[] = {UNARY(LIST_UNARY) BINARY(LIST_BINARY)};

// The function under test, and its worst point so far.
static const function *tested;
static int single;
static double worst, worst_x, worst_y;

static double narrow(long double x) { return single ? (float)x : (double)x; }
static int is(const char *name) { return !strcmp(strchr(tested->name, '_') + 1, name); }

static double error_in_ulp(double got, long double truth) {
  double rounded = narrow(truth), least = single ? FLT_MIN : DBL_MIN;
  if (isnan(got) || isnan(rounded)) return isnan(got) && isnan(rounded) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(rounded)) return INFINITY;
  if (isinf(rounded) || truth == 0) return got == rounded ? 0 : INFINITY;
  if (got == 0 && fabsl(truth) < least) return 0;
  int exponent = ilogb(fmax(fabs(rounded), least)) - (fabsl(truth) < fabs(rounded) && fabsl(truth) >= least &&
                                                      fabs(frexp(rounded, &(int){0})) == 0.5);
  return ldexpl(fabsl(got - truth), (single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1 - exponent);
}

static void note(double error, double x, double y) {
  if (error > worst) worst = error, worst_x = x, worst_y = y;
}

static void try(double x, double y) {
  x = narrow(x), y = narrow(y);
  note(error_in_ulp(tested->ours(single, x, y), tested->truth(single, x, y)), x, y);
}

static void require_within(double x, double y, double low, double high) {
  double got = tested->ours(single, narrow(x), narrow(y));
  if (!(got >= low && got <= high)) note(INFINITY, x, y);
}

static uint64_t random_bits(void) {
  static uint64_t state = 1;
  state ^= state << 13, state ^= state >> 7;
  return state ^= state << 17;
}

static double between(double low, double high) { return low + (high - low) * (random_bits() * 0x1p-64L); }
static double either_sign(double x) { return random_bits() >> 63 ? x : -x; }
static double any_size(void) { return ldexp(between(1, 2), single ? between(-150, 128) : between(-1075, 1024)); }
static double step_from(double x, int steps) {
  for (int i = 0; i < abs(steps); i++) x = single ? nextafterf(x, steps * INFINITY) : nextafter(x, steps * INFINITY);
  return x;
}

static void try_special_values(void) {
  double least = single ? FLT_MIN : DBL_MIN, most = single ? FLT_MAX : DBL_MAX;
  double values[] = {0, least / 1024, least, 0.5, M_SQRT1_2, 1, M_SQRT2, 2, 3, 10, 126, 128, 1022, 1024, 0x1p20, 0x1p22,
                     0x1p23, 0x1p24, 0x1p51, 0x1p52, 0x1p53, log(least), log(most), most, INFINITY, NAN};
  double points[sizeof values / sizeof *values * 10];
  int count = 0;
  for (unsigned i = 0; i < sizeof values / sizeof *values; i++)
    for (int steps = -2; steps <= 2; steps++, count += 2)
      points[count] = step_from(narrow(values[i]), steps), points[count + 1] = -points[count];
  for (int i = 0; i < count; i++)
    for (int j = 0; j < (tested->arity == 2 ? count : 1); j++) try(points[i], points[j]);
}

static void try_promises(void) {
  if (is("exp") || is("exp2") || is("cos") || is("erfc")) require_within(0, 0, 1, 1);
  if (is("tanh") || is("erf")) require_within(INFINITY, 0, 1, 1);
  if (is("sin")) require_within(M_PI_2, 0, 1, 1);
  for (int n = -126; n < 128; n++) {
    if (is("exp2")) require_within(n, 0, ldexp(1, n), ldexp(1, n));
    if (is("log2")) require_within(ldexp(1, n), 0, n, n);
    if (is("pow")) require_within(2, n, ldexp(1, n), ldexp(1, n));
    if (is("log10") && n >= 0 && n <= (single ? 10 : 22)) require_within(pow(10, n), 0, n, n);
  }
  for (int i = 0; i < 20000; i++) {
    double small = exp2(between(-60, 0));
    if (is("exp") || is("exp2")) require_within(-small, 0, 0, 1);
    if (is("sin") || is("cos")) require_within(i % 8 * M_PI_2 + either_sign(small), 0, -1, 1);
    if (is("tanh") || is("erf")) require_within(between(-25, 25), 0, -1, 1);
  }
}

static void sample_unary(uint64_t stride) {
  for (uint64_t i = 0; single && i >> 32 == 0; i += stride) {
    float x;
    memcpy(&x, &(uint32_t){i}, sizeof x);
    try(x, 0);
  }
  for (uint64_t i = 0; i < (1ull << 30) / stride; i++) {
    try(either_sign(any_size()), 0);
    try(either_sign(exp2(between(-8, 21))), 0);
    try(between(-2, 2), 0);
    try(between(-30, 30), 0);
    try(1 + either_sign(exp2(between(-53, 0))), 0);
  }
  // The hardest angles are the closest to a multiple of pi / 2.
  for (uint64_t n = 1; (is("sin") || is("cos") || is("tan")) && n < 700000; n += 1 + stride / 4096)
    try(narrow(n * acosl(0)), 0);
}

static void sample_binary(uint64_t stride) {
  double widest_power = single ? 90 : 712;
  for (uint64_t i = 0; i < (1ull << 31) / stride; i++) {
    try(either_sign(any_size()), either_sign(any_size()));
    try(between(-4, 4), between(-4, 4));
    try(between(-4, 4), rint(between(-80, 80)));
    try(between(0.5, 2), between(-80, 80));
    double bases[] = {any_size(), between(0.5, 2), 1 + either_sign(exp2(between(-30, -1)))};
    try(bases[i % 3], between(-widest_power, widest_power) / log(narrow(bases[i % 3])));
  }
}

int main(int count, char **arguments) {
  uint64_t stride = count > 1 ? strtoull(arguments[1], NULL, 10) : 0;
  if (!stride) return fprintf(stderr, "usage: measure STRIDE [NAME]\n"), 2;
  for (single = 1; single >= 0; single--)
    for (tested = functions; tested < functions + sizeof functions / sizeof *functions; tested++) {
      if (count > 2 && !is(arguments[2])) continue;
      worst = 0;
      try_special_values();
      try_promises();
      (tested->arity == 1 ? sample_unary : sample_binary)(stride);
      printf("%s%s %.2f %.17g %.17g\n", tested->name, single ? "f" : "", worst, worst_x, worst_y);
    }
}
