#include "digest.h"
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

CASE(promotions) {
  uint64_t h = 0;
  for (int i = -300; i < 300; i += 7) {
    unsigned char u = i;
    signed char s = i;
    char c = i;
    unsigned short w = i * 251;
    unsigned n = i;
    long l = i;
    h = mix(mix(mix(h, u * s), ~u), -w);
    h = mix(mix(mix(h, c), w * w), n / 7 + i / 7 + i % 7);
    h = mix(mix(h, n + l), (n > 5) + (i > 5) + (l > n));
    h = mix(mix(h, s >> 2), (uint64_t)u << (i & 31) >> 1L);
    u += 200, s *= 3, w >>= 1, c ^= 0x55, n %= 1000, l /= -1;
    h = mix(mix(mix(h, u + s + w + c), n), l);
    h = mix(h, sizeof(u + u) + sizeof(i < 3) + sizeof 'a' + sizeof(i ? u : s) + sizeof(l << u));
  }
  return h;
}

CASE(literals) {
  uint64_t h = 0;
  for (int i = -1; i < 2; i++) {
    h = mix(mix(mix(h, i + 2147483648), i + 0x80000000), i + 037777777777);
    h = mix(mix(mix(h, i * 0b101), i + 5ul), i + 0xffffffffffffffff + 00);
    h = mix(h, '\n' + '\377' + '\x41' + '\0' + '\'' + '"' + "a\tb\\" "c\101"[i + 3] + sizeof "four");
    h = mix(mix(mix(h, INT_MIN + i), LLONG_MAX - i), UINT_MAX + i);
    h = mix_real(mix_real(mix_real(h, i + 0.1f), i + 1e-1), .5e+1 + 3. + 0x1.8p-3 + 0xAp0f);
    h = mix_real(mix_real(mix_real(h, DBL_MAX), DBL_MIN), DBL_EPSILON + FLT_EPSILON);
    h = mix_real(mix_real(mix_real(h, 0x1p-1074), FLT_MAX), M_PI * 1.00000017881393432617187499f);
  }
  return h;
}

CASE(conversions) {
  uint64_t h = 0;
  for (int i = -20; i < 20; i++) {
    float f = i * 6.3f;
    int sum = i;
    bool b = f, small = 0.25;
    sum += f * 0.5;
    sum *= 1.5;
    b += 2;
    h = mix(mix(mix(h, (signed char)f), (unsigned)(f * f * 2e5)), sum + b + small + !f + !!i);
    h = mix_real(mix_real(h, (float)(UINT64_MAX - i)), (float)(16777217 + i) + (unsigned)i);
    h = mix_real(mix_real(h, i > 0 ? f : 1), -(f - f));
    h = mix_real(h, f++);
    h = mix_real(h, --f);
  }
  return h;
}

CASE(mathematics) {
  uint64_t h = 0;
  const double x[] = {0.5, -2.5, 3.75, -0.0, 1e-310, INFINITY, -HUGE_VAL, NAN};
  for (size_t i = 0; i < sizeof x / sizeof *x; i++) {
    float f = x[i];
    double whole;
    h = mix(h, !!isnan(x[i]) + 2 * !!isinf(f) + 4 * !!isfinite(f) + 8 * !!isnormal(x[i]) + (signbit(f) ? 16 : 0));
    h = mix_real(mix_real(mix_real(h, fabs(x[i])), sqrtf(f)), fma(x[i], 0.1, 1) + fmodf(f, 2));
    h = mix_real(mix_real(mix_real(h, erf(x[i]) + erff(f)), pow(x[i], 3)), nearbyint(x[i]) + roundf(f));
    h = mix_real(h, modf(x[i], &whole));
    h = mix_real(h, whole);
    if (i < 5)
      h = mix(h, lrint(x[i]) + 10 * lroundf(f) + abs((int)f) + labs(-5L * (long)i));
  }
  return h;
}

CASE(bits) {
  uint64_t h = 1;
  for (int i = 0; i < 64; i++) {
    uint64_t x = h >> i | 1;
    h = mix(h, __builtin_popcountll(x) + 64 * __builtin_clzll(x) + 4096 * __builtin_ctzl(x << i));
    h = mix(h, __builtin_clz(x) + __builtin_ctz(x << i % 32) + __builtin_parity(x) + __builtin_clzl(x));
    h = mix(h, __builtin_bswap64(x) + __builtin_bswap32(x) + __builtin_bswap16(x));
    if (__builtin_expect(x & 2, 0))
      h++;
  }
  return h;
}

enum colour { RED, GREEN = 5, BLUE, LAST = BLUE * 2 };
typedef enum { DOWN = -1, UP = 1 } direction;
#define KIND(x) _Generic((x), float: 1, double: 2, default: 3)
#define LARGER(a, b) ({ __typeof__(a) one = (a), other = (b); one > other ? one : other; })

CASE(enums_and_extensions) {
  uint64_t h = 0;
  for (enum colour c = RED; c <= LAST; c++) {
    direction d = c & 1 ? DOWN : UP;
    enum { LOCAL = LAST + 1 };
    h = mix(mix(h, c - 1), d * LOCAL + KIND(1.f) + KIND(d * 1.0) + KIND(d + 1));
    h = mix(h, LARGER((int)c * 2, 9));
  }
  return h;
}
