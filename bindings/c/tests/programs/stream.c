/* Streams, on the device that the first argument names. It writes files in the current folder. */
#include "check.h"

#define TEXT(...) #__VA_ARGS__
#define BOTH(...) __VA_ARGS__ static const char source[] = #__VA_ARGS__;

enum { FRAMES = 50, CHANNELS = 3 };

/* This program's own copy gives the answers. */
BOTH(void smooth(int frames, int channels, float gain, const float pull[channels], float level[channels],
                 const float in[frames][channels], float out[frames][channels]) {
  for (int c = 0; c < channels; c++)
    for (int t = 0; t < frames; t++) {
      level[c] += pull[c] * (in[t][c] - level[c]);
      out[t][c] = gain * level[c];
    }
})

static const char others[] = TEXT(
  void ramp(int frames, int next[1], float out[frames][3]) {
    for (int t = 0; t < frames; t++, next[0]++)
      for (int c = 0; c < 3; c++) out[t][c] = next[0] * (c + 1) / 4096.0f;
  }
  void faulty(int frames, int count[1], int out[frames]) { out[0] = 6 / (2 - count[0]++); }
);

/* Counts this thread's allocations, the library's among them. */
static __thread long allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return allocations++, __libc_realloc(old, bytes); }

static loopcast_device *device;
static const char *id;

static loopcast_builder *begin(const char *text, const char *name) {
  loopcast_function *function;
  loopcast_builder *builder;
  OK(loopcast_compile_text(text, name, LOOPCAST_EXACT, &function));
  OK(loopcast_builder_new(function, &builder));
  loopcast_function_free(function);
  return builder;
}

static loopcast_builder *begin_smooth(const float *pull) {
  loopcast_builder *builder = begin(source, "smooth");
  OK(loopcast_builder_set(builder, "gain", loopcast_real(2)));
  OK(loopcast_builder_set_array(builder, "pull", LOOPCAST_F32, CHANNELS, pull));
  OK(loopcast_builder_watch(builder, "level"));
  return builder;
}

static loopcast_stream *open_up(loopcast_builder *builder, loopcast_controls **controls) {
  loopcast_stream *stream, *second;
  OK(loopcast_stream_open(builder, device, &stream));
  FAILS(loopcast_stream_open(builder, device, &second), USAGE, "has been opened");
  CHECK(!second);
  loopcast_builder_free(builder);
  if (controls) OK(loopcast_stream_controls(stream, controls));
  return stream;
}

/* Processes some frames in place, and compares. */
static void step(loopcast_stream *stream, float gain, const float *pull, float *level) {
  float signal[FRAMES][CHANNELS], wanted[FRAMES][CHANNELS];
  for (int i = 0; i < FRAMES * CHANNELS; i++) signal[i / CHANNELS][i % CHANNELS] = rand() % 1000 / 999.0f;
  smooth(FRAMES, CHANNELS, gain, pull, level, (const float(*)[CHANNELS])signal, wanted);
  long before = allocations;
  OK(loopcast_stream_process(stream, FRAMES, (const void *[]){signal}, 1, (void *[]){signal}, 1));
  CHECK(before > 0 && (allocations == before || strcmp(id, "cpu")));
  CHECK(!memcmp(signal, wanted, sizeof wanted));
}

static void the_caller_runs_blocks_and_changes_parameters(void) {
  float pull[] = {0.5f, 0.25f, 0.1f}, level[CHANNELS] = {0}, read[CHANNELS];
  loopcast_builder *builder = begin_smooth(pull);
  OK(loopcast_builder_input(builder, "in"));
  OK(loopcast_builder_output(builder, "out"));
  OK(loopcast_builder_block(builder, 32));
  OK(loopcast_builder_rate(builder, 96000));
  loopcast_controls *controls;
  loopcast_stream *stream = open_up(builder, &controls);
  int64_t channels;
  OK(loopcast_stream_size(stream, "channels", &channels));
  CHECK(channels == CHANNELS && loopcast_stream_rate(stream) == 96000);
  FAILS(loopcast_stream_size(stream, "pull", &channels), USAGE, "no integer parameter `pull`");
  FAILS(loopcast_stream_listen(stream, "9000"), USAGE, "no address");
  CHECK(loopcast_stream_listen(stream, "127.0.0.1:0") > 0);
  FAILS(loopcast_stream_process(stream, 1, NULL, 0, NULL, 0), USAGE, "not been started");
  FAILS(loopcast_stream_finish(stream, NULL), USAGE, "not been started");
  OK(loopcast_stream_start_processor(stream));
  FAILS(loopcast_stream_start(stream), USAGE, "started already");
  step(stream, 2, pull, level);

  pull[1] = 0.75f;
  OK(loopcast_controls_set(controls, "gain", loopcast_integer(3)));
  OK(loopcast_controls_set_array(controls, "pull", LOOPCAST_F32, 1, 1, &pull[1]));
  step(stream, 3, pull, level);

  float other[] = {0.5f, 0.125f, 0.3f};
  loopcast_setting settings[] = {{.name = "gain", .number = loopcast_real(0.5)},
                                 {.name = "pull", .type = LOOPCAST_F32, .first = 2, .count = 2, .values = &other[1]}};
  FAILS(loopcast_controls_change(controls, settings, 2), USAGE, "`pull` has 3");
  FAILS(loopcast_controls_set(controls, "channels", loopcast_integer(1)), USAGE, "cannot be changed");
  FAILS(loopcast_controls_set(controls, "gain", loopcast_array(NULL)), USAGE, "`number`");
  FAILS(loopcast_controls_set_array(controls, "pull", LOOPCAST_I32, 0, 3, pull), USAGE, "no array of i32");
  FAILS(loopcast_controls_set_array(controls, "pull", LOOPCAST_F32, 0, 3, NULL), USAGE, "`values` is null");
  FAILS(loopcast_stream_process(stream, 1, NULL, 0, NULL, 0), USAGE, "inputs and outputs");
  FAILS(loopcast_stream_process(stream, 1, (const void *[]){NULL}, 1, (void *[]){read}, 1), USAGE, "null signal");
  FAILS(loopcast_stream_process(stream, -1, (const void *[]){read}, 1, (void *[]){read}, 1), USAGE, "negative");
  step(stream, 3, pull, level);
  settings[1].first = 1;
  OK(loopcast_controls_change(controls, settings, 2));
  step(stream, 0.5f, other, level);

  uint64_t blocks;
  OK(loopcast_controls_progress(controls, &blocks, NULL));
  loopcast_controls_stop(controls);
  CHECK(loopcast_stream_process(stream, 1, (const void *[]){pull}, 1, (void *[]){pull}, 1) == 1 && pull[0] == 0);
  loopcast_report report;
  OK(loopcast_stream_finish(stream, &report));
  CHECK(blocks == 8 && report.blocks == 8 && report.frames == 4 * FRAMES && report.lost == 0 && report.missed <= 8);
  CHECK(!strcmp(report.device, id) && !strcmp(report.way, strcmp(id, "cpu") ? "persistent kernel" : "threads"));
  CHECK(0 < report.block_time.median && report.block_time.median <= report.block_time.worst && report.jitter.worst > 0);
  CHECK(strstr(report.text, "smooth") && strstr(report.json, "\"blocks\":8") && strstr(report.svg, "<svg"));
  FAILS(loopcast_stream_finish(stream, NULL), USAGE, "is over");
  loopcast_stream_free(stream);

  FAILS(loopcast_controls_read(controls, "level", LOOPCAST_F32, 2, read), USAGE, "room for 2");
  OK(loopcast_controls_read(controls, "level", LOOPCAST_BYTES, sizeof read, read));
  CHECK(!memcmp(read, level, sizeof level));
  loopcast_controls_free(controls);
}

static void files_are_streamed_on_another_thread(void) {
  loopcast_builder *builder = begin(others, "ramp");
  OK(loopcast_builder_sink(builder, "out", "ramp.wav"));
  OK(loopcast_builder_seconds(builder, 1000.0 / 48000));
  OK(loopcast_builder_launch_each_block(builder, 1));
  OK(loopcast_builder_lock_memory(builder, 0));
  loopcast_stream *stream = open_up(builder, NULL);
  FAILS(loopcast_stream_set_offline(stream, 1), USAGE, "not been started");
  CHECK(strstr(loopcast_stream_note(stream, 0), "48000 Hz") && !loopcast_stream_note(stream, 100));
  OK(loopcast_stream_start(stream));
  loopcast_report report;
  OK(loopcast_stream_finish(stream, &report));
  CHECK(report.frames == 1000 && report.dropouts == 0 && loopcast_stream_is_finished(stream) == 1);
  CHECK(!strcmp(report.way, strcmp(id, "cpu") ? "launches" : "threads"));
  loopcast_stream_free(stream);

  float pull[] = {0.5f, 0.25f, 0.1f}, level[CHANNELS] = {0}, read[CHANNELS], out[1][CHANNELS];
  loopcast_controls *controls;
  builder = begin_smooth(pull);
  OK(loopcast_builder_source(builder, "in", "ramp.wav"));
  stream = open_up(builder, &controls);
  OK(loopcast_stream_start(stream));
  OK(loopcast_stream_finish(stream, NULL));
  OK(loopcast_controls_read(controls, "level", LOOPCAST_F32, CHANNELS, read));
  for (int t = 0; t < 1000; t++)
    smooth(1, CHANNELS, 2, pull, level, (const float[][CHANNELS]){{t / 4096.0f, 2 * t / 4096.0f, 3 * t / 4096.0f}}, out);
  CHECK(!memcmp(read, level, sizeof level));
  loopcast_controls_free(controls);
  loopcast_stream_free(stream);
}

static void a_stream_with_no_end_stops_when_it_is_freed(void) {
  loopcast_builder *builder = begin(others, "ramp");
  OK(loopcast_builder_sink(builder, "out", "endless.wav"));
  OK(loopcast_builder_paced(builder, 1));
  loopcast_controls *controls;
  loopcast_stream *stream = open_up(builder, &controls);
  OK(loopcast_stream_start(stream));
  uint64_t blocks = 0;
  while (!blocks) OK(loopcast_controls_progress(controls, &blocks, NULL));
  CHECK(loopcast_stream_is_finished(stream) == 0);
  loopcast_stream_free(stream);
  loopcast_controls_free(controls);
  CHECK(!remove("endless.wav"));
}

static void failures_are_codes(void) {
  loopcast_builder *builder = begin(others, "faulty");
  loopcast_stream *stream;
  FAILS(loopcast_builder_source(builder, "out", "absent.wav"), SIGNAL, "absent.wav");
  FAILS(loopcast_builder_watch(builder, "nothing"), USAGE, "no parameter `nothing`");
  FAILS(loopcast_builder_watch(builder, NULL), USAGE, "`name` is null");
  FAILS(loopcast_builder_watch(NULL, "out"), USAGE, "`builder` is null");
  FAILS(loopcast_builder_block(builder, -32), USAGE, "negative");
  FAILS(loopcast_builder_set_array(builder, "count", 99, 1, "four"), USAGE, "`type` is 99");
  OK(loopcast_builder_blocks(builder, 5));
  stream = open_up(builder, NULL);
  OK(loopcast_stream_start(stream));
  FAILS(loopcast_stream_finish(stream, NULL), CHECK, "zero");
  loopcast_stream_free(stream);

  builder = begin(others, "ramp");
  OK(loopcast_builder_cores(builder, (size_t[]){100000}, 1));
  OK(loopcast_builder_blocks(builder, 5));
  FAILS(loopcast_stream_open(builder, device, &stream), USAGE, "no core 100000");
  loopcast_builder_free(builder);
  loopcast_controls_stop(NULL), loopcast_controls_free(NULL), loopcast_stream_free(NULL), loopcast_builder_free(NULL);
}

int main(int count, char **words) {
  loopcast_runtime *runtime;
  CHECK(count == 2);
  OK(loopcast_runtime_new(&runtime));
  OK(loopcast_device_open(runtime, id = words[1], &device));
  the_caller_runs_blocks_and_changes_parameters();
  files_are_streamed_on_another_thread();
  a_stream_with_no_end_stops_when_it_is_freed();
  failures_are_codes();
  loopcast_device_free(device);
  loopcast_runtime_free(runtime);
}
