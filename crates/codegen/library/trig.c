// Circular functions. Those of an angle write it as n pi + r, and leave angles beyond 2^20 to the C library.

static int is_hugef(float x) { return fabsf(x) > 0x1p20f; }
static int is_huge(double x) { return fabs(x) > 0x1p20; }

static float half_turnsf(float x) { return x * 0.318309886f; }
static double half_turns(double x) { return x * 0.3183098861837907; }

// x, negated if the highest bit of `sign` is set. No other bit may be.
static float flippedf(float x, u32 sign) { return from_bitsf(bitsf(x) ^ sign); }
static double flipped(double x, u64 sign) { return from_bits(bits(x) ^ sign); }

// sin(r), for |r| up to pi / 2. Rounding must not take it past 1, since programs go on to acos and sqrt(1 - s * s).
static float wide_sinf(float r) {
  float square = r * r;
  return at_leastf(at_mostf(r * (square * wide_sin_polynomialf(square) + 1.0f), 1.0f), -1.0f);
}

static double wide_sin(double r) {
  double square = r * r;
  return at_least(at_most(r * (square * wide_sin_polynomial(square) + 1.0), 1.0), -1.0);
}

float fast_sinf(float x) {
  float rounded = half_turnsf(x) + 0x1.8p23f;
  float result = flippedf(wide_sinf(minus_half_turnsf(x, rounded - 0x1.8p23f)), bitsf(rounded) << 31);
  if (is_hugef(x)) result = sinf(x);
  return result;
}

double fast_sin(double x) {
  double rounded = half_turns(x) + 0x1.8p52;
  double result = flipped(wide_sin(minus_half_turns(x, rounded - 0x1.8p52)), bits(rounded) << 63);
  if (is_huge(x)) result = sin(x);
  return result;
}

float fast_cosf(float x) {
  float a = fabsf(x), rounded = (half_turnsf(a) + 0.5f) + 0x1.8p23f;
  float result = flippedf(wide_sinf(minus_half_turnsf(a, (rounded - 0x1.8p23f) - 0.5f)), bitsf(rounded) << 31);
  if (is_hugef(x)) result = cosf(x);
  return result;
}

double fast_cos(double x) {
  double a = fabs(x), rounded = (half_turns(a) + 0.5) + 0x1.8p52;
  double result = flipped(wide_sin(minus_half_turns(a, (rounded - 0x1.8p52) - 0.5)), bits(rounded) << 63);
  if (is_huge(x)) result = cos(x);
  return result;
}

// The nearest count of quarter turns, in the lowest bits, and the angle that is left.
static u32 quadrantf(float x) { return bitsf(half_turnsf(x) + 0x1.8p22f); }
static u64 quadrant(double x) { return bits(half_turns(x) + 0x1.8p51); }
static float within_quadrantf(float x) { return minus_half_turnsf(x, from_bitsf(quadrantf(x)) - 0x1.8p22f); }
static double within_quadrant(double x) { return minus_half_turns(x, from_bits(quadrant(x)) - 0x1.8p51); }

// sin(x + ahead * pi / 2). The sine and cosine of one angle differ only in the last steps, and the rest is done once.
static float sin_aheadf(float x, u32 ahead) {
  float r = within_quadrantf(x), square = r * r;
  float sine = r * (square * sin_polynomialf(square) + 1.0f), cosine = square * cos_polynomialf(square) + 1.0f;
  u32 turn = quadrantf(x) + ahead;
  return flippedf(turn & 1u ? cosine : sine, turn << 30 & 0x80000000u);
}

static double sin_ahead(double x, u64 ahead) {
  double r = within_quadrant(x), square = r * r;
  double sine = r * (square * sin_polynomial(square) + 1.0), cosine = square * cos_polynomial(square) + 1.0;
  u64 turn = quadrant(x) + ahead;
  return flipped(turn & 1ull ? cosine : sine, turn << 62 & 0x8000000000000000ull);
}

float paired_sinf(float x) {
  float result = sin_aheadf(x, 0u);
  if (is_hugef(x)) result = sinf(x);
  return result;
}

double paired_sin(double x) {
  double result = sin_ahead(x, 0ull);
  if (is_huge(x)) result = sin(x);
  return result;
}

float paired_cosf(float x) {
  float result = sin_aheadf(x, 1u);
  if (is_hugef(x)) result = cosf(x);
  return result;
}

double paired_cos(double x) {
  double result = sin_ahead(x, 1ull);
  if (is_huge(x)) result = cos(x);
  return result;
}

float fast_tanf(float x) {
  float r = within_quadrantf(x), square = r * r, tangent = r * square * tan_polynomialf(square) + r;
  float result = quadrantf(x) & 1u ? -1.0f / tangent : tangent;
  if (is_hugef(x)) result = tanf(x);
  return result;
}

double fast_tan(double x) {
  double r = within_quadrant(x), square = r * r, tangent = r * square * tan_polynomial(square) + r;
  double result = quadrant(x) & 1ull ? -1.0 / tangent : tangent;
  if (is_huge(x)) result = tan(x);
  return result;
}

// atan(t) for t from 0 to 1, or if `steep`, atan(1 / t).
static float slope_anglef(float t, int steep) {
  float square = t * t, angle = t * square * atan_polynomialf(square) + t;
  return steep ? 1.57079633f - angle : angle;
}

static double slope_angle(double t, int steep) {
  double square = t * t, angle = t * square * atan_polynomial(square) + t;
  return steep ? 1.5707963267948966 - angle : angle;
}

float fast_atanf(float x) {
  float a = fabsf(x);
  return copysignf(slope_anglef(at_mostf(a, 1.0f / a), a > 1.0f), x);
}

double fast_atan(double x) {
  double a = fabs(x);
  return copysign(slope_angle(at_most(a, 1.0 / a), a > 1.0), x);
}

// Two zeros or two infinities have no quotient, but they do have an angle.
float fast_atan2f(float y, float x) {
  float rise = fabsf(y), run = fabsf(x), t = (rise > run ? run : rise) / (rise > run ? rise : run);
  float angle = slope_anglef(rise == run ? (run == 0.0f ? 0.0f : 1.0f) : t, rise > run);
  return copysignf((int)bitsf(x) < 0 ? 3.14159265f - angle : angle, y);
}

double fast_atan2(double y, double x) {
  double rise = fabs(y), run = fabs(x), t = (rise > run ? run : rise) / (rise > run ? rise : run);
  double angle = slope_angle(rise == run ? (run == 0.0 ? 0.0 : 1.0) : t, rise > run);
  return copysign(copysign(1.0, x) < 0.0 ? 3.141592653589793 - angle : angle, y);
}
