// Blank lines part the pieces. One goes into a shader that names it, or if a later piece that went in does.

// It is never set. The compiler cannot know that, so dividing by it gives the device's infinity and NaN.
uniform float zero;

bool has_minus(float x) {
  return x < 0.0 || 1.0 / x < 0.0;
}

// A float from its four bytes. Powers of two come from a ladder, since exp2 need not be exact.
float decode(vec4 b) {
  float negative = step(128.0, b.a), odd = step(128.0, b.b);
  float exponent = 2.0 * (b.a - 128.0 * negative) + odd, e = exponent - 1.0;
  float fraction = (b.b - 128.0 * odd) * 65536.0 + b.g * 256.0 + b.r;
  float y = 1.0 + fraction * 1.1920928955078125e-7;
  if (e >= 128.0) { y *= 4.0; e -= 128.0; } else { y *= 1.1754943508222875e-38; }
  if (e >= 64.0) { y *= 1.8446744073709552e19; e -= 64.0; }
  if (e >= 32.0) { y *= 4294967296.0; e -= 32.0; }
  if (e >= 16.0) { y *= 65536.0; e -= 16.0; }
  if (e >= 8.0) { y *= 256.0; e -= 8.0; }
  if (e >= 4.0) { y *= 16.0; e -= 4.0; }
  if (e >= 2.0) { y *= 4.0; e -= 2.0; }
  if (e >= 1.0) { y *= 2.0; }
  if (exponent == 0.0) y = zero;
  if (exponent == 255.0) y = (fraction == 0.0 ? 1.0 : zero) / zero;
  return negative > 0.0 ? -y : y;
}

// The significand, from 1 up to 2, and the biased exponent of a positive normal float.
vec2 take_apart(float y) {
  float e = 127.0;
  if (y < 1.0) { y *= 8.507059173023462e37; e = 1.0; }
  if (y >= 1.8446744073709552e19) { y *= 5.421010862427522e-20; e += 64.0; }
  if (y >= 4294967296.0) { y *= 2.3283064365386963e-10; e += 32.0; }
  if (y >= 65536.0) { y *= 1.52587890625e-5; e += 16.0; }
  if (y >= 256.0) { y *= 0.00390625; e += 8.0; }
  if (y >= 16.0) { y *= 0.0625; e += 4.0; }
  if (y >= 4.0) { y *= 0.25; e += 2.0; }
  if (y >= 2.0) { y *= 0.5; e += 1.0; }
  return vec2(y, e);
}

// The four bytes of a float. A subnormal becomes zero.
vec4 encode(float x) {
  vec2 parts = take_apart(abs(x));
  if (parts.x < 1.0) parts = vec2(1.0, 0.0);
  if (abs(x) > 3.4028234663852886e38) parts = vec2(1.0, 255.0);
  if (x != x) parts = vec2(1.5, 255.0);
  float fraction = (parts.x - 1.0) * 8388608.0, half_exponent = floor(parts.y * 0.5);
  float upper = floor(fraction * 0.00390625), top = floor(upper * 0.00390625);
  return vec4(fraction - 256.0 * upper, upper - 256.0 * top, top + 128.0 * (parts.y - 2.0 * half_exponent),
              half_exponent + (has_minus(x) ? 128.0 : 0.0));
}

// The bits that two bytes have in common.
float both(float a, float b) {
  const vec4 low = vec4(1.0, 0.5, 0.25, 0.125), weights = vec4(1.0, 2.0, 4.0, 8.0);
  vec4 lower = mod(floor(a * low), 2.0) * mod(floor(b * low), 2.0);
  vec4 upper = mod(floor(a * 0.0625 * low), 2.0) * mod(floor(b * 0.0625 * low), 2.0);
  return dot(lower + 16.0 * upper, weights);
}

float c_trunc(float x) {
  return x < 0.0 ? ceil(x) : floor(x);
}

float c_round(float x) {
  float whole = c_trunc(x);
  return abs(x - whole) >= 0.5 ? whole + sign(x) : whole;
}

float c_rint(float x) {
  float whole = c_trunc(x), rest = abs(x - whole);
  return rest > 0.5 || rest == 0.5 && mod(whole, 2.0) != 0.0 ? whole + sign(x) : whole;
}

float c_exp2(float x) {
  return x != x ? x : x >= 128.0 ? 1.0 / zero : x < -126.0 ? 0.0 : exp2(x);
}

// The built-in one may be far off near 1. This is the series of atanh.
float c_log2(float x) {
  vec2 parts = take_apart(x);
  if (parts.x > 1.41421356) parts = vec2(0.5 * parts.x, parts.y + 1.0);
  float s = (parts.x - 1.0) / (parts.x + 1.0), q = s * s;
  float y = s * (2.88539008 + q * (0.961796694 + q * (0.577078016 + q * (0.412198583 + q * 0.320598898))));
  y += floor(parts.y - 127.0);
  if (x < 1.1754943508222875e-38) y = (x < 0.0 ? zero : -1.0) / zero;
  return x != x || x > 3.4028234663852886e38 ? x : y;
}

float c_pow(float x, float y) {
  float size = abs(x) == 1.0 ? 1.0 : c_exp2(y * c_log2(abs(x)));
  if (has_minus(x) && mod(y, 2.0) == 1.0) size = -size;
  if (x < 0.0 && x >= -3.4028234663852886e38 && (floor(y) < y || y != y)) size = zero / zero;
  return y == 0.0 ? 1.0 : size;
}

float c_tanh(float x) {
  float q = x * x, far = 1.0 - 2.0 / (c_exp2(min(abs(x), 10.0) * 2.88539008) + 1.0);
  float near = x * (1.0 + q * (-0.333333333 + q * (0.133333333 + q * (-0.0539682540 + q * 0.0218694885))));
  return q >= 0.09 ? sign(x) * far : near;
}

// Taylor's series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
float c_erf(float x) {
  float q = x * x, t = 1.0 / (1.0 + 0.3275911 * abs(x));
  float near = x * (1.12837917 + q * (-0.376126389 + q * (0.112837917 + q * (-0.0268661706 + q * 0.00522397763))));
  float tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return q >= 0.16 ? sign(x) * (1.0 - tail * c_exp2(q * -1.44269504)) : near;
}
