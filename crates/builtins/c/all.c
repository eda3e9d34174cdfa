/* Every built-in: each family once for each type. Sizes come from the declared dimensions, so declare them all.

   T is the type of the elements, WIDE that of weights and sums of products, and TOTAL that of a whole array's sum. */

/* With no headers, the text that the library carries is short. */
typedef unsigned char uint8_t;
typedef long long int64_t;

static inline int clamp(int value, int least, int most) { return value < least ? least : value > most ? most : value; }

#define NAME(family) family##_u8
#define T uint8_t
#define WIDE int
#define TOTAL int64_t
#define LEAST 0
#define MOST 255
/* A weighted sum of bytes is seldom a byte. */
#define SCALING int shift,
#define SCALED(sum) clamp((sum) >> (shift & 31), 0, 255)
#include "families.c"

#define NAME(family) family##_i32
#define T int
#define WIDE int
#define TOTAL int64_t
#define LEAST (-2147483647 - 1)
#define MOST 2147483647
#define SCALING
#define SCALED(sum) (sum)
#include "families.c"

#define NAME(family) family##_f32
#define T float
#define WIDE float
#define TOTAL float
#define LEAST (-__builtin_inff())
#define MOST __builtin_inff()
#define SCALING
#define SCALED(sum) (sum)
#include "families.c"

#include "fixed.c"
#include "levels.c"
#include "tuned.c"
