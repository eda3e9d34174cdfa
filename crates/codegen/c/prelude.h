/* Pieces that printed code may use. Blank lines part them. A piece goes into a unit if the unit, or a later piece that
   went in, mentions the name that it defines. */

#define AT(type, address) (*(type##_unaligned *)(address))

#define BITCAST(from, to, value) (((union { from given; to wanted; }){value}).wanted)

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Subtracting zero changes no value, not even -0. */
#define SPLAT(type, value) ((value) - (type){0})

#if defined __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle((type)(a), (type)(b), (type##_picks){__VA_ARGS__})
#endif

#if defined __SSE4_1__
#define IF_SSE4(with, without) (with)
#else
#define IF_SSE4(with, without) (without)
#endif

/* gcc 12 fuses an extraction and a masked store into one instruction, which faults in lanes that are masked off. */
#define IN_REGISTER(value) ({ __typeof__(value) held = (value); __asm__("" : "+v"(held)); held; })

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

/* Bytes of a table of 128. Without VBMI, each is taken from the 16-bit word that holds it. */
static inline __m512i lc_look_up_bytes(__m512i low, __m512i index, __m512i high) {
#if defined __AVX512VBMI__
  return _mm512_permutex2var_epi8(low, index, high);
#else
  __m512i even = _mm512_permutex2var_epi16(low, _mm512_srli_epi16(index, 1), high);
  __m512i odd = _mm512_permutex2var_epi16(low, _mm512_srli_epi16(index, 9), high);
  even = _mm512_mask_srli_epi16(even, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)), even, 8);
  odd = _mm512_mask_slli_epi16(odd, _mm512_testn_epi16_mask(index, _mm512_set1_epi16(256)), odd, 8);
  return _mm512_mask_blend_epi8(0x5555555555555555, odd, even);
#endif
}
