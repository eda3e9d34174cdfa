/* Programs that only the outliner takes, as they call the library or go beyond what is lowered. */
#include "digest.h"
#include <assert.h>
#include <complex.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <tgmath.h>

static int factorial(int n) { return n ? n * factorial(n - 1) : 1; } // skipped: recursion
__attribute__((weak)) int replaceable(int x) { return x; }
static double exp10_of_mine(double x) { return x + 1; }
struct flags {
  unsigned low : 3, high : 5;
};
typedef float four __attribute__((vector_size(16)));

CASE(refusals) {
  uint64_t h = 0;
  volatile int port = 1;
  long double wide = 1;
  unsigned __int128 huge = 1;
  struct flags flags = {1, 2};
  double complex z = I;
  four lanes = {1, 2, 3, 4};
  double (*function)(double) = exp10_of_mine;
  for (int i = 0; i < 3; i++) // left: recursion
    h += factorial(i);
  for (int i = 0; i < 3; i++) // left: `port` is volatile
    h += port;
  for (int i = 0; i < 3; i++) // left: `long double`
    wide /= 3;
  for (int i = 0; i < 3; i++) // left: `__int128`
    huge <<= 30;
  for (int i = 0; i < 3; i++) // left: bit-fields
    flags.low += 3;
  for (int i = 0; i < 3; i++) // left: divides by a complex number
    z /= z;
  for (int i = 0; i < 3; i++) // left: `vector_size`
    lanes += lanes;
  for (int i = 0; i < 3; i++) // left: through a pointer
    h += function(i);
  for (int i = 0; i < 3; i++) // left: the linker may replace
    h += replaceable(i);
  for (int i = 0; i < 3; i++) // left: inline assembly
    __asm__("" : "+r"(h));
  for (int i = 0; i < 3; i++) // left: `__assert_fail`
    assert(i < 3);
  return mix_real(h + flags.low + (uint64_t)(huge >> 64), wide + creal(z) + lanes[1]);
}

CASE(jumps) {
  int total = 0, i, last = 0, rounds = 0;
again:
  total += last;
  for (i = 0; i < 5; i++)
    last = i + rounds;
  if (++rounds < 3)
    goto again;
  for (i = 0; i < 9; i++) { // left: `goto`
    for (int j = 0; j < i; j++)
      total += j;
    if (total > 30)
      goto done;
  }
done:
  return total * 100 + i;
}

CASE(long_jump) { // skipped: return twice
  static jmp_buf target;
  static int total;
  if (!setjmp(target))
    for (int i = 0; i < 9; i++)
      if ((total += i) > 9)
        longjmp(target, 1);
  return total;
}

CASE(carried_round_a_call) {
  char text[20];
  int n, carried = 0, seen = 0, shown;
  sscanf("6", "%d", &n);
  float (*a)[n] = calloc(n, sizeof *a);
  for (int step = 0; step < 3; step++) { // left: `snprintf`
    seen += carried;
    for (int i = 0; i < n; i++)
      a[i][step] = sqrt(a[step][i] + i) + pow(i, 0.5f), carried = i + step, shown = -i;
    snprintf(text, sizeof text, "%Lf", (long double)shown);
  }
  uint64_t h = mix_real(seen + text[1], a[5][2]);
  free(a);
  return h;
}

static _Thread_local int per_thread = 2;
static int hidden = 3;
static int read_hidden(void) { return hidden++; }

static int old_style(a, n)
short *a;
char n;
{
  register int i, total = 0;
  for (i = 0; i < n; i++)
    total += a[i] * per_thread++;
  return total;
}

CASE(names_and_places) {
  short größe[3] = {1, 2, 3};
  int total = old_style(größe, 3), hidden = 50;
  for (int i = 0; i < 2; i++) // left: `hidden`, which cannot be named
    total += read_hidden() + hidden;
  if (total > 0)
#pragma GCC unroll 2
    for (int i = 0; i < 3; i++) total += größe[i];
  else
    while (total < 0) total++;
  switch (total & 1) {
  case 0:
    do total += 3; while (total % 7);
  }
  return total + per_thread;
}

CASE(one_array_through_its_first_row) {
  int n = 3, a[n][n], total = 0;
  for (int i = 0; i < n * n; i++)
    a[0][i] = i;
  for (int i = 0; i < n; i++)
    total += a[i][i];
  return total;
}
