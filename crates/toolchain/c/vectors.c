/* Which version of the generated code runs, in a program that has one for each set of vector instructions. */

/* 0 for SSE, 1 for AVX2 and 2 for AVX-512. Loops in constructors that run even earlier get SSE. */
__attribute__((weak, visibility("hidden"))) int loopcast_vectors_v1 = 0;

#ifdef __x86_64__
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int best_vectors(void) {
  /* The registers that the system saves. */
  enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
  unsigned a, b, c, d, state;
  __cpuid(1, a, b, c, d);
  /* A processor with AVX has the later leaves too. */
  if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
  __asm__("xgetbv" : "=a"(state), "=d"(d) : "c"(0));
  __cpuid_count(7, 0, a, b, c, d);
  if (!has_all(state, YMM_STATE) || !has_all(b, bit_AVX2 | bit_BMI2)) return 0;
  return has_all(state, ZMM_STATE) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) ? 2 : 1;
}

static void choose_vectors(void) {
  const char *list = variable("LOOPCAST_VECTORS");
  int most = !list || strstr(list, "avx512") || strstr(list, "native") ? 2 : strstr(list, "avx2") ? 1 : 0;
  loopcast_vectors_v1 = lesser(best_vectors(), most);
}
#else
static void choose_vectors(void) {}
#endif
