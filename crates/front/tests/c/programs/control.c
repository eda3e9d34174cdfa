#include "digest.h"

CASE(loops) {
  uint64_t h = 0;
  int i = 9, j;
  while (i-- > 0)
    h = mix(h, i);
  do {
    if (++i == 2)
      continue;
    h = mix(h, i);
  } while (i < 4);
  for (i = 0, j = 10; i < j && h; i++, j--) {
    for (int k = 0;; k++) {
      if (k > i)
        break;
      do {
        if (k & 1)
          break;
        h = mix(h, k);
      } while (0);
    }
    if (i == 2)
      continue;
    h = mix(h, j);
  }
  return mix(h, i * 100 + j);
}

CASE(switches) {
  uint64_t h = 0;
  for (int i = -2; i < 12; i++) {
    switch (i) {
    case 0:
    case 1:
      h = mix(h, 1);
      __attribute__((fallthrough));
    default:
      h = mix(h, 2);
      if (i == 7)
        break;
      __attribute__((fallthrough));
    case 3: {
      int local[2] = {i, 3};
      h = mix(h, local[i & 1]);
      break;
    }
    case 4 ... 6:
      continue;
    case -1:
      h = mix(h, 5);
    }
    switch ((unsigned char)(h >> 3) % 4) {
    default:
      h += 9;
      break;
    case 1:
      for (int k = 0; k < 5; k++)
        if (k == i)
          break;
        else
          h++;
      break;
    case 2:
      if (i > 9)
        return h;
    }
  }
  return ~h;
}

CASE(short_circuits) {
  uint64_t h = 0;
  int a[4] = {3, 0, 5, 7}, calls = 0;
  for (int i = -2; i < 7; i++) {
    if (i >= 0 && i < 4 && a[i] && 20 / a[i] > 3)
      h = mix(h, i);
    h = mix(h, i < 0 || i > 3 || a[i] > 4);
    h = mix(h, i ? 10 % i : calls++);
    if (i > 2 && calls++ > 1)
      h = mix(h, 1);
    else if (i == 0 || (calls += 2) > 5)
      h = mix(h, 2);
    i & 1 ? (void)calls++ : (void)0;
    h = mix(h, a[i & 3] < a[3 - (i & 3)] ? a[i & 3] : a[3 - (i & 3)]);
  }
  return mix(h, calls);
}

static int search(const int *a, int n, int key) {
  for (int i = 0; i < n; i++)
    if (a[i] == key)
      return i;
  return -1;
}

static int first_square_above(int limit) {
  for (int i = 0;; i++)
    if (i * i > limit)
      return i;
}

static void fill_until(int *a, int stop) {
  for (int i = 0; i < 8; i++) {
    if (i == stop)
      return;
    a[i] = i * stop;
  }
  a[0] = -1;
}

CASE(returns) {
  int a[8] = {0};
  fill_until(a, 9);
  fill_until(a, 3);
  return search(a, 8, 36) * 1000 + search(a, 8, 2) + first_square_above(50) * 100 + a[0];
}

CASE(values_after_loops) {
  int i, j = 5, last, dead, carried = 0, total = 0;
  for (i = 0; i < 3; i++)
    last = dead = i * 2, total += dead;
  total += last;
  for (i = 0; i < 0; i++)
    for (j = 0; j < 2; j++)
      total++;
  total += j;
  for (int round = 0; round < 3; round++) {
    total += carried;
    for (i = 0; i < 4; i++)
      carried = i + round;
  }
  return total;
}

static uint32_t next(uint32_t *state) { return *state = *state * 1664525 + 1013904223; }
static uint32_t twice(uint32_t *state) { return next(state) ^ next(state) >> 3; }
static int add(int a, int b) { return a * 3 + b; }
static void exchange(int *a, int *b) {
  int t = *a;
  *a = *b, *b = t;
}

static int counted(void) {
  static int calls = 10;
  return calls++;
}

CASE(helpers) {
  uint64_t h = 0;
  uint32_t state = 1;
  int x = 1, y = 2, a[2] = {8, 9};
  for (int i = 0; i < 9; i++) {
    h = mix(h, twice(&state));
    h = mix(h, add(add(i, 1), add(2, i)));
    h = mix(h, add(next(&state) >> 9, next(&state) >> 9));
    exchange(&x, &y);
    exchange(&x, &a[i & 1]);
    exchange(&y, &y);
  }
  for (int i = 0; i < 3; i++) // left: cannot be named
    h = mix(h, counted());
  return mix(mix(h, state), x * 10 + y);
}
