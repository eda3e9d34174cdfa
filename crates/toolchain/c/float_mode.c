/* A thread's rounding direction and treatment of subnormals, without the maths library. */

#if defined __x86_64__ || (defined __i386__ && defined __SSE__)
#define USUAL_FLOAT_MODE (UINT64_C(0x037f) << 32 | 0x1f80)
#define FLUSH_SUBNORMALS 0x8040

/* The x87 word counts too: `fegetround` reads it, and the maths library goes by that. */
static uint64_t float_mode(void) {
  uint32_t sse;
  uint16_t x87;
  __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
  return (uint64_t)x87 << 32 | (sse & ~0x3fu);
}

static void set_float_mode(uint64_t mode) {
  uint32_t sse = mode;
  uint16_t x87 = mode >> 32;
  __asm__ volatile("ldmxcsr %0\n\tfnclex\n\tfldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

#elif defined __aarch64__
#define USUAL_FLOAT_MODE 0
#define FLUSH_SUBNORMALS (1 << 24)

static uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

#elif defined __arm__ && defined __ARM_FP
#define USUAL_FLOAT_MODE 0
#define FLUSH_SUBNORMALS (1 << 24)

static uint64_t float_mode(void) {
  uint32_t mode;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
  return mode & 0x07ff9f00u; /* all but the flags of comparisons and exceptions */
}

static void set_float_mode(uint64_t mode) { __asm__ volatile("vmsr fpscr, %0" : : "r"((uint32_t)mode) : "memory"); }

#else
#define USUAL_FLOAT_MODE 0
#define FLUSH_SUBNORMALS 0

/* A program that is linked without these has not changed its rounding. */
extern int fegetround(void) __attribute__((weak));
extern int fesetround(int) __attribute__((weak));

static uint64_t float_mode(void) { return fegetround ? fegetround() : 0; }

static void set_float_mode(uint64_t mode) {
  if (fesetround) fesetround(mode);
}
#endif
