/* Pieces that printed code may use. Blank lines part them. A piece goes into a unit if the unit, or a later piece that
   went in, mentions the name that it defines. */

#define AT(type, address) (*(type##_unaligned *)(address))

#define BITCAST(from, to, value) (((union { from given; to wanted; }){value}).wanted)

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Subtracting zero changes no value, not even -0. */
#define SPLAT(type, value) ((value) - (type){0})

#if defined __clang__
#define SHUFFLE(indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(indices, a, b, ...) __builtin_shuffle(a, b, (indices){__VA_ARGS__})
#endif

#if defined __SSE4_1__
#define IF_SSE4(with, without) (with)
#else
#define IF_SSE4(with, without) (without)
#endif

/* Tuned for some processors, clang would halve every 512-bit vector. */
#if defined __clang__
#define FULL_WIDTH __attribute__((min_vector_width(512)))
#else
#define FULL_WIDTH
#endif

/* The lowest `count` bits, for any count. */
static inline u64 lc_low_bits(i64 count) {
  return count >= 64 ? ~(u64)0 : ((u64)1 << (count < 0 ? 0 : count)) - 1;
}

static inline int lc_spans_apart(const char *a, i64 a_low, i64 a_high, const char *b, i64 b_low, i64 b_high) {
  i64 distance = (i64)(uintptr_t)a - (i64)(uintptr_t)b;
  return distance + a_high <= b_low || b_high <= distance + a_low || a_low >= a_high || b_low >= b_high;
}
