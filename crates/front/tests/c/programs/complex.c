// Complex numbers, with the signs of zeros and the infinities that C's Annex G asks for.
#include "digest.h"
#include <complex.h>
#include <math.h>

static const double parts[] = {0.0, -0.0, 1.5, -1e300, INFINITY, NAN};

static uint64_t with(uint64_t h, double complex z) { return mix_real(mix_real(h, creal(z)), cimag(z)); }

static double complex nth(int k) {
  double complex z;
  __real__ z = parts[k % 6], __imag__ z = parts[k / 6];
  return z;
}

CASE(products) {
  uint64_t h = 0;
  for (int i = 0; i < 36; i++)
    for (int j = 0; j < 36; j++) {
      float complex narrow = nth(i);
      narrow *= (float complex)nth(j);
      h = with(with(h, nth(i) * nth(j)), narrow);
    }
  return h;
}

CASE(real_operands) {
  uint64_t h = 0;
  for (int i = 0; i < 36; i++)
    for (int j = 0; j < 6; j++) {
      double complex z = nth(i), results[] = {z + parts[j], parts[j] - z, z - (float)j, parts[j] * z, z / parts[j], parts[j]};
      for (int k = 0; k < 6; k++) h = with(h, results[k]);
      h = h * 5 + (z == parts[j]) + 2 * !z + (int)(i < 3 ? z : 0);
    }
  return h;
}

CASE(functions) {
  struct { int tag; float complex z; } boxed = {1, 2.0f + 3.0f * I};
  double complex sum = {boxed.z};
  uint64_t h = 0;
  for (int i = 0; i < 5; i++) {
    sum += conj(sum) * (0.5 - 1.0i) - ~(boxed.z += 1.0);
    h = mix_real(mix_real(with(h, -sum), cabs(sum)), cargf(boxed.z));
  }
  return h;
}
