// The signal path of `loopcast mix`. For each block it calls strips, then the inserts, then buses.
//
// To change it, save `loopcast mix --print-path` and name your copy in the console file: path = "mixer.c".
// Keep the two functions, their parameters and the order of the settings. A further array that is not const is
// state: it starts as zeros and is kept from block to block. Its sizes may be constants, frames and channels.
//
// It needs only + - * / and sqrtf, so a GPU gives the same bits as the CPU.
#include <math.h>

#ifndef INPUTS
#define INPUTS 7 // of each channel; the mixer defines it as the most that any channel uses
#endif
#define FILTERS 5  // the high-pass and 4 bands
#define OUTPUTS 18 // main left and right, and 16 buses

// The settings of a filter: tan(pi * frequency / rate), 1 / Q, and how much of each response it passes on.
enum { CUTOFF, DAMPING, DRY, BAND_PASS, LOW_PASS, FILTER_SETTINGS };
// The settings of a compressor. Levels are natural logarithms, SLOPE is 1 - 1 / ratio, and times are shares of
// the remaining way that one frame covers.
enum { THRESHOLD, SLOPE, MAKEUP, ATTACK, RELEASE, COMPRESSOR_SETTINGS };
// The readings of a meter. PEAK falls back and HIGHEST stays. Only a channel has the other two: the compressor's
// work, and a count of samples that were not numbers, or absurdly large.
enum { PEAK, HIGHEST, REDUCTION, FAULTS, READINGS };

#define GLIDE_SECONDS 0.01f
#define FALL_SECONDS 0.5f
#define LOUDEST 1e5f    // +100 dB
#define QUIETEST 1e-12f // -240 dB
#define FLOOR 1e-22f    // holds decaying state above the subnormal numbers, which are slow

static float larger(float a, float b) { return a > b ? a : b; }

// Silence in place of NaN, infinity, and what is too faint to matter.
static float clean(float x) { return fabsf(x) < LOUDEST && fabsf(x) > QUIETEST ? x : 0; }

// The share of the way to its target that a setting covers in one block.
static float pace_of(int frames, float rate) { return frames / (frames + GLIDE_SECONDS * rate); }

// Where a setting is at the end of this block. Within the block it moves in a straight line.
static float glide(float now, float target, float pace) {
  float next = now + pace * (target - now);
  return next == now || fabsf(target - next) < 1e-6f ? target : next;
}

// The same for a frequency, which must not rush through the low octaves on its way up.
static float sweep(float now, float target, float pace) {
  float next = glide(now, target, pace), most = now / (1 - pace);
  return next < most ? next : most;
}

// The same for a gain. It rises no faster in dB than another falls, so that turning a trim up and a fader down
// together gives no burst. From silence it starts at once.
static float ride(float now, float target, float pace) {
  float next = glide(now, target, pace), most = larger(fabsf(now), 1e-3f * fabsf(target)) * (1 / (1 - pace));
  return now * target > 0 && fabsf(next) > most ? (next < 0 ? -most : most) : next;
}

static void show_peak(int frames, float rate, float peak, float *falling, float *highest) {
  *falling = larger(peak, clean(*falling * (1 - frames / (frames + FALL_SECONDS * rate))));
  *highest = larger(peak, *highest);
}

// log(x), within 0.01 dB from -60 to +60 dB: a series for the logarithm of the eighth root.
static float logarithm(float x) {
  float root = sqrtf(sqrtf(sqrtf(x)));
  float u = (root - 1) / (root + 1), v = u * u;
  return u * (16 + v * (16.0f / 3 + v * (16.0f / 5 + v * (16.0f / 7))));
}

// exp(x), within 0.03 dB over the same range: a series for the sixteenth root. It is exactly 1 at 0.
static float exponential(float x) {
  float u = x * (1.0f / 16);
  float y = 1 + u * (1 + u * (1.0f / 2 + u * (1.0f / 6 + u * (1.0f / 24))));
  y *= y, y *= y, y *= y;
  return y * y;
}

// A state-variable filter with trapezoidal integrators has the response of the usual biquad. Written as small
// steps of its two states, it stays accurate in float at 20 Hz. No blend of two such sets of coefficients can
// make the states grow, so it is stable however it moves.
enum { LOSS, TURN, LEAK, FROM_INPUT, FROM_BAND, FROM_LOW, COEFFICIENTS };

static void design(const float setting[FILTER_SETTINGS], float k[COEFFICIENTS]) {
  float g = setting[CUTOFF], a = 1 / (1 + g * (g + setting[DAMPING]));
  float through = g * a * (setting[BAND_PASS] + g * setting[LOW_PASS]);
  k[LOSS] = 2 * g * a * (g + setting[DAMPING]);
  k[TURN] = 2 * g * a;
  k[LEAK] = 2 * g * a * g;
  k[FROM_INPUT] = setting[DRY] + through;
  k[FROM_BAND] = a * (setting[BAND_PASS] + g * setting[LOW_PASS]);
  k[FROM_LOW] = setting[LOW_PASS] - through;
}

// Each channel up to its insert: inputs, filters and compressor. The console sets trim, filter and compressor, and
// their twins named _now follow them. A trim's sign is the polarity.
void strips(int frames, int channels, float rate, const float in[frames][INPUTS][channels],
            const float trim[INPUTS][channels], float trim_now[INPUTS][channels],
            const float filter[FILTERS][FILTER_SETTINGS][channels],
            float filter_now[FILTERS][FILTER_SETTINGS][channels],
            const float compressor[COMPRESSOR_SETTINGS][channels],
            float compressor_now[COMPRESSOR_SETTINGS][channels], float band[FILTERS][channels],
            float low[FILTERS][channels], float held[channels], float reduction[channels],
            float signal[channels][frames], float meter[READINGS][channels]) {
  float pace = pace_of(frames, rate), step = 1.0f / frames;
  for (int c = 0; c < channels; c++) {
    // Each setting's value at the start of the block, and how far it moves by the end.
    float gain[INPUTS], gain_move[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
      gain[i] = trim_now[i][c];
      trim_now[i][c] = ride(gain[i], trim[i][c], pace);
      gain_move[i] = trim_now[i][c] - gain[i];
    }
    float eq[FILTERS][COEFFICIENTS], eq_move[FILTERS][COEFFICIENTS];
    for (int f = 0; f < FILTERS; f++) {
      float from[FILTER_SETTINGS], to[FILTER_SETTINGS], last[COEFFICIENTS];
      for (int s = 0; s < FILTER_SETTINGS; s++) {
        from[s] = filter_now[f][s][c];
        to[s] = s == CUTOFF ? sweep(from[s], filter[f][s][c], pace) : glide(from[s], filter[f][s][c], pace);
        filter_now[f][s][c] = to[s];
      }
      design(from, eq[f]);
      design(to, last);
      for (int j = 0; j < COEFFICIENTS; j++)
        eq_move[f][j] = last[j] - eq[f][j];
    }
    float curve[COMPRESSOR_SETTINGS], curve_move[COMPRESSOR_SETTINGS];
    for (int s = 0; s < COMPRESSOR_SETTINGS; s++) {
      curve[s] = compressor_now[s][c];
      float next = glide(curve[s], compressor[s][c], pace);
      compressor_now[s][c] = s == MAKEUP && next > curve[s] + pace ? curve[s] + pace : next;
      curve_move[s] = compressor_now[s][c] - curve[s];
    }

    float peak = 0, faults = 0;
    for (int t = 0; t < frames; t++) {
      float along = (t + 1) * step;

      float x = 0;
      for (int i = 0; i < INPUTS; i++)
        x += (gain[i] + along * gain_move[i]) * in[t][i][c];
      faults += fabsf(x) < LOUDEST ? 0.0f : 1.0f;
      x = clean(x);

      for (int f = 0; f < FILTERS; f++) {
        float k[COEFFICIENTS];
        for (int j = 0; j < COEFFICIENTS; j++)
          k[j] = eq[f][j] + along * eq_move[f][j];
        float b = band[f][c], l = low[f][c], high = x - l;
        band[f][c] = (b + FLOOR) + (k[TURN] * high - k[LOSS] * b);
        low[f][c] = l + (k[TURN] * b + k[LEAK] * high);
        x = k[FROM_INPUT] * x + (k[FROM_BAND] * b + k[FROM_LOW] * l);
      }

      // The reduction that this sample asks for is held and let go at the release, then followed at the attack.
      float over = logarithm(fabsf(x)) - (curve[THRESHOLD] + along * curve_move[THRESHOLD]);
      float wanted = larger(over * (curve[SLOPE] + along * curve_move[SLOPE]), FLOOR);
      held[c] = larger(wanted, held[c] + curve[RELEASE] * (wanted - held[c]));
      reduction[c] += curve[ATTACK] * (held[c] - reduction[c]);
      x = clean(x * exponential(curve[MAKEUP] + along * curve_move[MAKEUP] - reduction[c]));

      signal[c][t] = x;
      peak = larger(fabsf(x), peak);
    }
    show_peak(frames, rate, peak, &meter[PEAK][c], &meter[HIGHEST][c]);
    meter[REDUCTION][c] = reduction[c];
    meter[FAULTS][c] += faults;
  }
}

// Sums the channels into the outputs. The console folds mute, solo, fader, pan, the sends and the outputs' own
// faders into one gain from each channel to each output.
void buses(int frames, int channels, float rate, const float signal[channels][frames],
           const float send[OUTPUTS][channels], float send_now[OUTPUTS][channels],
           float send_move[OUTPUTS][channels], float out[frames][OUTPUTS], float out_meter[READINGS][OUTPUTS]) {
  float pace = pace_of(frames, rate), step = 1.0f / frames;
  for (int o = 0; o < OUTPUTS; o++)
    for (int c = 0; c < channels; c++) {
      float from = send_now[o][c];
      send_now[o][c] = ride(from, send[o][c], pace);
      send_move[o][c] = send_now[o][c] - from;
    }
  for (int o = 0; o < OUTPUTS; o++)
    for (int t = 0; t < frames; t++) {
      float left = (frames - 1 - t) * step, sum = 0;
      for (int c = 0; c < channels; c++)
        sum += (send_now[o][c] - left * send_move[o][c]) * signal[c][t];
      out[t][o] = sum;
    }
  for (int o = 0; o < OUTPUTS; o++) {
    float peak = 0;
    for (int t = 0; t < frames; t++)
      peak = larger(fabsf(out[t][o]), peak);
    show_peak(frames, rate, peak, &out_meter[PEAK][o], &out_meter[HIGHEST][o]);
  }
}
