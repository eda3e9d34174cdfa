/* Loops, each under a comment with the id of the kernel that it is, or that its last loop is, or `none`. `fast` marks those that need fast maths.

   Each is called with n = 32 and m = 16, on arrays of random bytes. */

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define LOOP(name, T) void name(int n, int m, T a[2048], T b[2048], T c[2048])
#define EACH(i, n) for (int i = 0; i < (n); i++)

// 1
LOOP(add, int) { EACH(i, n) c[i] = a[i] + b[i]; }
// 1
LOOP(unsigned_in_place, unsigned) { for (size_t i = 0; i != (size_t)n; ++i) a[i] += b[i]; }
// 1
LOOP(doubled, int) { EACH(i, n) c[i] = a[i] + a[i]; }
// 1
LOOP(shifted, int) { for (int i = 3; i <= n; i++) c[i - 1] = a[i + m] + a[i - 3]; }
// 1
LOOP(through_temporaries, int) { EACH(i, n) { long x = a[i], y = b[i]; x += y; c[i] = (int)x; } }
// 1
LOOP(walking, int) { while (n--) *c++ = *a++ + *b++; }
// 1
LOOP(rows, int) { EACH(y, m) EACH(x, n) c[y * n + x] = a[y * n + x] + b[y * n + x]; }
// 1
LOOP(pixels, int) { EACH(y, m) EACH(x, n) EACH(k, 3) c[(y * n + x) * 3 + k] = a[(y * n + x) * 3 + k] + b[(y * n + x) * 3 + k]; }
// 1
LOOP(by_fours, int) { for (int i = 0; i < 4 * n; i += 4) c[i / 4] = a[i / 4] + b[i / 4]; }
// 1
LOOP(in_steps, int) { EACH(step, m) EACH(i, n) c[i] += a[i]; }
// 1
LOOP(triangle, int) { EACH(y, m) EACH(x, y) c[y * n + x] = a[y * n + x] + b[y * n + x]; }
// 1
LOOP(column_sums, int) { EACH(y, m) EACH(x, n) c[x] += a[y * n + x]; }
// 2
LOOP(one_after_another, int) { EACH(i, n) c[i] = a[i] + b[i]; EACH(i, n) b[i] = c[i] * a[i]; }
// 2
LOOP(multiply, int) { EACH(i, n) c[i] = b[i] * a[i]; }
// 0
LOOP(copy, uint8_t) { EACH(i, n) c[i] = a[i + 1]; }
// 12
LOOP(bytes, uint8_t) { EACH(i, n) c[i] = a[i] + b[i]; }
// 32768
LOOP(three_bits, int8_t) { EACH(i, n) a[i] = 7 & (b[i] + a[i]); }
// 32768
LOOP(mask_that_is_seven, uint8_t) { EACH(i, n) c[i] = (a[i] + b[i]) & (m / 2 - 1); }
// 9
LOOP(absolute, float) { EACH(i, n) c[i] = fabsf(a[i]); }
// 4
LOOP(count, unsigned) { unsigned red = 5; EACH(i, n) if ((a[i] & 0xFF) > 100) red++; c[0] = red; }
// 4
LOOP(count_rows, int) { int red = 0; EACH(y, m) EACH(x, n) red += (a[y * n + x] & 255) > 100; c[1] = red; }
// 6 fast
LOOP(product, float) { EACH(i, m) EACH(j, n) { float sum = 0; EACH(k, m) sum += a[i * m + k] * b[k * n + j]; c[i * n + j] = sum; } }
// 6 fast
LOOP(product_in_memory, float) { EACH(i, n) EACH(j, m) { c[i * m + j] = 0; EACH(k, n) c[i * m + j] += b[k * m + j] * a[i * n + k]; } }

// none
LOOP(misaligned, char) {
  struct __attribute__((packed)) odd { char tag; int v[100]; } *x = (void *)a, *y = (void *)b, *z = (void *)c;
  EACH(i, n) z->v[i] = x->v[i] * y->v[i];
}
// none
LOOP(subtract, int) { EACH(i, n) c[i] = a[i] - b[i]; }
// none
LOOP(add_and_one, int) { EACH(i, n) c[i] = a[i] + b[i] + 1; }
// none
LOOP(add_counter, int) { EACH(i, n) c[i] = a[i] + i; }
// none
LOOP(add_first, int) { EACH(i, n) c[i] = a[i] + b[0]; }
// none
LOOP(shorts, int16_t) { EACH(i, n) c[i] = a[i] + b[i]; }
// none
LOOP(floats, float) { EACH(i, n) c[i] = a[i] + b[i]; }
// none
LOOP(strided, int) { EACH(i, n) c[i] = a[2 * i] + b[i]; }
// none
LOOP(every_other, int) { for (int i = 0; i < n; i += 2) c[i] = a[i] + b[i]; }
// none
LOOP(reversed, int) { EACH(i, n) c[i] = a[n - i] + b[i]; }
// none
LOOP(guarded, int) { EACH(i, n) if (a[i] > 0) c[i] = a[i] + b[i]; }
// none
LOOP(two_stores, int) { EACH(i, n) c[i] = a[i] + b[i], a[i] = 0; }
// none
LOOP(stale, int) { EACH(i, n) { int old = c[i]; c[i] = a[i] + b[i]; b[i] = old; } }
// none
LOOP(rows_with_gaps, int) { EACH(y, m) EACH(x, n - 1) c[y * n + x] = a[y * n + x] + b[y * n + x]; }
// none
LOOP(same_row, int) { EACH(y, m) EACH(x, n) c[y * n + x] = a[y * n + x] + b[x]; }
// none
LOOP(transposed, int) { EACH(y, m) EACH(x, n) c[y * n + x] = a[x * m + y] + b[y * n + x]; }
// none
LOOP(narrowed, int) { EACH(i, n) c[i] = (short)a[i] + b[i]; }
// none
LOOP(mask_that_is_fifteen, uint8_t) { EACH(i, n) c[i] = (a[i] + b[i]) & (m - 1); }
// none
LOOP(average, uint8_t) { EACH(i, n) c[i] = (a[i] + b[i]) >> 1; }
// none
LOOP(keeps_minus_zero, float) { EACH(i, n) c[i] = a[i] < 0 ? -a[i] : a[i]; }
// none
LOOP(count_from_100, int) { int red = 0; EACH(i, n) red += (a[i] & 255) >= 100; c[0] = red; }
// none
LOOP(count_signed, int) { int red = 0; EACH(i, n) red += (int8_t)a[i] > 100; c[0] = red; }
// none
LOOP(count_and_store, int) { int red = 0; EACH(i, n) red += (a[i] & 255) > 100, b[i] = 0; c[0] = red; }
// none
LOOP(add_and_count, int) { int all = 0; EACH(i, n) c[i] = a[i] + b[i], all ^= a[i]; b[0] = all; }
// none fast
LOOP(product_of_odd_size, float) { EACH(i, m) EACH(j, n) { float sum = 0; EACH(k, 15) sum += a[i * 15 + k] * b[k * n + j]; c[i * n + j] = sum; } }
// none fast
LOOP(product_with_gaps, float) { EACH(i, m) EACH(j, n) { float sum = 0; EACH(k, m) sum += a[i * n + k] * b[k * n + j]; c[i * n + j] = sum; } }
// none fast
LOOP(product_from_one, float) { EACH(i, m) EACH(j, n) { float sum = 1; EACH(k, m) sum += a[i * m + k] * b[k * n + j]; c[i * n + j] = sum; } }
// none fast
LOOP(product_added, float) { EACH(i, m) EACH(j, n) EACH(k, m) c[i * n + j] += a[i * m + k] * b[k * n + j]; }
// none
LOOP(product_that_must_be_exact, float) { EACH(i, m) EACH(j, n) { float sum = 0; EACH(k, m) sum += a[i * m + k] * b[k * n + j]; c[i * n + j] = sum; } }
