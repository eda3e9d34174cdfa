/* Library functions and built-ins, which are appended to every unit and inlined like its own helpers. */

static int __loopcast___builtin_isnan(double x) { return x != x; }
static int __loopcast___builtin_isnanf(float x) { return x != x; }
static int __loopcast___builtin_isinf_sign(double x) { return (x == __builtin_inf()) - (x == -__builtin_inf()); }
static int __loopcast___builtin_isinf_signf(float x) { return (x == __builtin_inff()) - (x == -__builtin_inff()); }
static int __loopcast___builtin_isfinite(double x) { return __builtin_fabs(x) < __builtin_inf(); }
static int __loopcast___builtin_isfinitef(float x) { return __builtin_fabsf(x) < __builtin_inff(); }

static int __loopcast___builtin_isnormal(double x) {
  return __builtin_fabs(x) >= 0x1p-1022 && __builtin_fabs(x) < __builtin_inf();
}

static int __loopcast___builtin_isnormalf(float x) {
  return __builtin_fabsf(x) >= 0x1p-126f && __builtin_fabsf(x) < __builtin_inff();
}

static long __loopcast_lrint(double x) { return __builtin_rint(x); }
static long __loopcast_lrintf(float x) { return __builtin_rintf(x); }
static long __loopcast_lround(double x) { return __builtin_round(x); }
static long __loopcast_lroundf(float x) { return __builtin_roundf(x); }
static long long __loopcast_llrint(double x) { return __builtin_rint(x); }
static long long __loopcast_llrintf(float x) { return __builtin_rintf(x); }
static long long __loopcast_llround(double x) { return __builtin_round(x); }
static long long __loopcast_llroundf(float x) { return __builtin_roundf(x); }

static double __loopcast_modf(double x, double *whole) {
  *whole = __builtin_trunc(x);
  return __builtin_copysign(x == *whole ? 0 : x - *whole, x);
}

static float __loopcast_modff(float x, float *whole) {
  *whole = __builtin_truncf(x);
  return __builtin_copysignf(x == *whole ? 0 : x - *whole, x);
}

static int __loopcast___builtin_popcount(unsigned x) {
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static int __loopcast___builtin_popcountll(unsigned long long x) {
  return __builtin_popcount(x) + __builtin_popcount(x >> 32);
}

static int __loopcast___builtin_popcountl(unsigned long x) { return __builtin_popcountll(x); }
static int __loopcast___builtin_parity(unsigned x) { return __builtin_popcount(x) & 1; }
static int __loopcast___builtin_parityl(unsigned long x) { return __builtin_popcountll(x) & 1; }
static int __loopcast___builtin_parityll(unsigned long long x) { return __builtin_popcountll(x) & 1; }
static int __loopcast___builtin_ctz(unsigned x) { return __builtin_popcount(~x & (x - 1)); }
static int __loopcast___builtin_ctzl(unsigned long x) { return __builtin_popcountll(~x & (x - 1)); }
static int __loopcast___builtin_ctzll(unsigned long long x) { return __builtin_popcountll(~x & (x - 1)); }

static int __loopcast___builtin_clz(unsigned x) {
  x |= x >> 1, x |= x >> 2, x |= x >> 4, x |= x >> 8, x |= x >> 16;
  return __builtin_popcount(~x);
}

static int __loopcast___builtin_clzll(unsigned long long x) {
  return (x >> 32 ? 0 : 32) + __builtin_clz(x >> 32 ? x >> 32 : x);
}

static int __loopcast___builtin_clzl(unsigned long x) { return __builtin_clzll(x) - (64 - 8 * (int)sizeof x); }
static unsigned short __loopcast___builtin_bswap16(unsigned short x) { return x >> 8 | x << 8; }

static unsigned __loopcast___builtin_bswap32(unsigned x) {
  return x >> 24 | (x >> 8 & 0xff00) | (x & 0xff00) << 8 | x << 24;
}

static unsigned long long __loopcast___builtin_bswap64(unsigned long long x) {
  return (unsigned long long)__builtin_bswap32(x) << 32 | __builtin_bswap32(x >> 32);
}

static void __loopcast_memcpy(unsigned char *to, const unsigned char *from, long long bytes) {
  for (long long byte = 0; byte < bytes; byte++)
    to[byte] = from[byte];
}

static void __loopcast_memset(unsigned char *to, unsigned char value, long long bytes) {
  for (long long byte = 0; byte < bytes; byte++)
    to[byte] = value;
}
