/* Complex arithmetic, which is appended to every unit twice. The word in capitals stands for `float` or `double`, and the
   dollar sign for the ending of that type's functions. Only those of `complex.h` have the prefix by which calls find them. */

typedef struct { REAL re, im; } __lc_complex$;

static __lc_complex$ __lc_pair$(REAL re, REAL im) {
  __lc_complex$ z;
  z.re = re, z.im = im;
  return z;
}

static REAL __loopcast_creal$(__lc_complex$ z) { return z.re; }
static REAL __loopcast_cimag$(__lc_complex$ z) { return z.im; }
static REAL __loopcast_cabs$(__lc_complex$ z) { return __builtin_hypot$(z.re, z.im); }
static REAL __loopcast_carg$(__lc_complex$ z) { return __builtin_atan2$(z.im, z.re); }
static __lc_complex$ __loopcast_conj$(__lc_complex$ z) { return __lc_pair$(z.re, -z.im); }
static __lc_complex$ __lc_negated$(__lc_complex$ z) { return __lc_pair$(-z.re, -z.im); }
static __lc_complex$ __lc_from_single$(__lc_complexf z) { return __lc_pair$(z.re, z.im); }
static __lc_complex$ __lc_from_double$(__lc_complex z) { return __lc_pair$(z.re, z.im); }
static int __lc_differ$(__lc_complex$ z, __lc_complex$ w) { return z.re != w.re | z.im != w.im; }

/* A real operand has no imaginary part, rather than one of zero. That keeps the signs of zeros, and infinities. */

static __lc_complex$ __lc_z_plus_w$(__lc_complex$ z, __lc_complex$ w) {
  return __lc_pair$(z.re + w.re, z.im + w.im);
}

static __lc_complex$ __lc_z_minus_w$(__lc_complex$ z, __lc_complex$ w) {
  return __lc_pair$(z.re - w.re, z.im - w.im);
}

static __lc_complex$ __lc_z_plus_y$(__lc_complex$ z, REAL y) { return __lc_pair$(z.re + y, z.im); }
static __lc_complex$ __lc_x_plus_w$(REAL x, __lc_complex$ w) { return __lc_pair$(x + w.re, w.im); }
static __lc_complex$ __lc_z_minus_y$(__lc_complex$ z, REAL y) { return __lc_pair$(z.re - y, z.im); }
static __lc_complex$ __lc_x_minus_w$(REAL x, __lc_complex$ w) { return __lc_pair$(x - w.re, -w.im); }
static __lc_complex$ __lc_z_times_y$(__lc_complex$ z, REAL y) { return __lc_pair$(z.re * y, z.im * y); }
static __lc_complex$ __lc_x_times_w$(REAL x, __lc_complex$ w) { return __lc_pair$(x * w.re, x * w.im); }
static __lc_complex$ __lc_z_over_y$(__lc_complex$ z, REAL y) { return __lc_pair$(z.re / y, z.im / y); }

static int __lc_is_infinite$(REAL x) { return __builtin_fabs$(x) == __builtin_inf$(); }

/* A part of a factor, as far as it tells the direction of an infinite product. */
static REAL __lc_direction$(REAL part, int of_infinity) {
  REAL size = of_infinity ? (REAL)__lc_is_infinite$(part) : part != part ? (REAL)0 : part;
  return __builtin_copysign$(size, part);
}

/* C's Annex G has a product stay infinite where the plain formula gives two NaNs. */
static __lc_complex$ __lc_z_times_w$(__lc_complex$ z, __lc_complex$ w) {
  REAL a = z.re, b = z.im, c = w.re, d = w.im, re = a * c - b * d, im = a * d + b * c;
  if (re != re & im != im) {
    int first = __lc_is_infinite$(a) | __lc_is_infinite$(b);
    int second = __lc_is_infinite$(c) | __lc_is_infinite$(d);
    int overflows = __lc_is_infinite$(a * c) | __lc_is_infinite$(b * d) | __lc_is_infinite$(a * d) |
                    __lc_is_infinite$(b * c);
    REAL scale = first | second | overflows ? __builtin_inf$() : __builtin_nan$("");
    REAL p = __lc_direction$(a, first), q = __lc_direction$(b, first);
    REAL r = __lc_direction$(c, second), s = __lc_direction$(d, second);
    re = scale * (p * r - q * s), im = scale * (p * s + q * r);
  }
  return __lc_pair$(re, im);
}
