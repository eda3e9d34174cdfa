// Runs 256 strips in blocks of 32 frames on one thread, through the mixer's signal path and through Faust's code, in
// turns. Prints the best seconds a block of each, and their largest difference as a share of the loudest sample.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <faust/gui/CInterface.h>

// The path as gcc compiles it, under other names. Its `design` also gives Faust the coefficients.
#define strips plain_strips
#define buses plain_buses
#include "mixer.c"
#undef strips
#undef buses
__typeof__(plain_strips) strips;
__typeof__(plain_buses) buses;

#define FAUST(name)                                                                                                    \
  void *new##name(void);                                                                                               \
  void init##name(void *, int), buildUserInterface##name(void *, UIGlue *), compute##name(void *, int, float **, float **)
FAUST(strip);
FAUST(sends);

enum { FRAMES = 32, CHANNELS = 256, RATE = 96000, BLOCKS = 100, SETTINGS = 60 };

static _Alignas(64) float in[FRAMES][INPUTS][CHANNELS], ports[CHANNELS][INPUTS][FRAMES], along[FRAMES];
static _Alignas(64) float sums[2][OUTPUTS][FRAMES], faust_signal[FRAMES];
static void *faust_strips[CHANNELS], *faust_sends[CHANNELS];

static _Alignas(64) struct settings {
  float trim[INPUTS][CHANNELS], filter[FILTERS][FILTER_SETTINGS][CHANNELS];
  float compressor[COMPRESSOR_SETTINGS][CHANNELS], send[OUTPUTS][CHANNELS];
} set;

static _Alignas(64) struct console {
  struct settings now;
  float band[FILTERS][CHANNELS], low[FILTERS][CHANNELS], held[CHANNELS], reduction[CHANNELS];
  float signal[CHANNELS][FRAMES], meter[READINGS][CHANNELS], send_move[OUTPUTS][CHANNELS];
  float out[FRAMES][OUTPUTS], out_meter[READINGS][OUTPUTS];
} ours, plain;

static void block(struct console *it, __typeof__(strips) *strips, __typeof__(buses) *buses) {
  strips(FRAMES, CHANNELS, RATE, in, set.trim, it->now.trim, set.filter, it->now.filter, set.compressor,
         it->now.compressor, it->band, it->low, it->held, it->reduction, it->signal, it->meter);
  buses(FRAMES, CHANNELS, RATE, it->signal, set.send, it->now.send, it->send_move, it->out, it->out_meter);
}

static void our_block(void) { block(&ours, strips, buses); }

static void plain_block(void) { block(&plain, plain_strips, plain_buses); }

// Faust gets each input as a row of its own, which is the layout that suits it.
static void faust_block(void) {
  float *inputs[1 + INPUTS] = {along}, *signal = faust_signal, *rows[2][2 + OUTPUTS];
  for (int turn = 0; turn < 2; turn++) {
    rows[turn][0] = along, rows[turn][1] = signal;
    for (int o = 0; o < OUTPUTS; o++)
      rows[turn][2 + o] = sums[turn][o];
  }
  memset(sums[0], 0, sizeof sums[0]);
  for (int c = 0; c < CHANNELS; c++) {
    for (int i = 0; i < INPUTS; i++)
      inputs[1 + i] = ports[c][i];
    computestrip(faust_strips[c], FRAMES, inputs, &signal);
    computesends(faust_sends[c], FRAMES, rows[c % 2], rows[1 - c % 2] + 2);
  }
}

static float between(float low, float high) { return low + (high - low) * (float)drand48(); }

static void open_box(void *values, const char *label) {}

static void close_box(void *values) {}

static void entry(void *values, const char *label, float *zone, float start, float low, float high, float step) {
  *zone = strncmp(label, "from", 4) ? 0 : ((float *)values)[atoi(label + 4)];
}

static void prepare(int c) {
  float values[SETTINGS], *next = values;
  for (int i = 0; i < INPUTS; i++) {
    *next++ = set.trim[i][c] = between(-1, 1);
    for (int t = 0; t < FRAMES; t++)
      ports[c][i][t] = in[t][i][c] = between(-0.5f, 0.5f);
  }
  for (int f = 0; f < FILTERS; f++, next += COEFFICIENTS) {
    float highpass[] = {between(0.001f, 0.005f), 1.414f, 1, -1.414f, -1};
    float bell[] = {between(0.003f, 0.4f), 1, 1, between(-0.5f, 1), 0}, *chosen = f ? bell : highpass;
    for (int s = 0; s < FILTER_SETTINGS; s++)
      set.filter[f][s][c] = chosen[s];
    design(chosen, next);
  }
  float curve[] = {between(-3, -1), 0.75f, 0.3f, 2e-3f, 1e-4f};
  for (int s = 0; s < COMPRESSOR_SETTINGS; s++)
    *next++ = set.compressor[s][c] = curve[s];
  for (int o = 0; o < OUTPUTS; o++)
    *next++ = set.send[o][c] = between(0, 0.1f);

  UIGlue glue = {.uiInterface = values, .openVerticalBox = open_box, .closeBox = close_box, .addNumEntry = entry};
  initstrip(faust_strips[c] = newstrip(), RATE);
  initsends(faust_sends[c] = newsends(), RATE);
  buildUserInterfacestrip(faust_strips[c], &glue);
  buildUserInterfacesends(faust_sends[c], &glue);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **arguments) {
  for (int t = 0; t < FRAMES; t++)
    along[t] = (t + 1.0f) / FRAMES;
  for (int c = 0; c < CHANNELS; c++)
    prepare(c);
  ours.now = plain.now = set;

  void (*contenders[])(void) = {our_block, faust_block, plain_block};
  double best[] = {1, 1, 1};
  float loudest = 0, difference = 0;
  for (int round = 0; round < atoi(arguments[1]); round++) {
    for (int who = 0; who < 3; who++) {
      double start = now();
      for (int i = 0; i < BLOCKS; i++)
        contenders[who]();
      best[who] = fmin(best[who], (now() - start) / BLOCKS);
    }
    for (int t = 0; t < FRAMES; t++)
      for (int o = 0; o < OUTPUTS; o++) {
        float gap = fabsf(ours.out[t][o] - sums[0][o][t]);
        loudest = fmaxf(loudest, fabsf(ours.out[t][o]));
        difference = isnan(gap) ? INFINITY : fmaxf(difference, gap);
      }
  }
  printf("%g %g %g %g\n", best[0], best[1], best[2], difference / loudest);
}
