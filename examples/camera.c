/* Sharpens a camera's YUYV pictures on an OpenGL ES 2.0 GPU, and records them.

     cc examples/camera.c $(pkg-config --cflags --libs loopcast) -o camera
     ./camera /dev/video0 sharp.npy 100

   With no count of pictures it runs until Ctrl-C. Options may follow the device, as in /dev/video0,size=640x360. */
#include <loopcast.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT(...) #__VA_ARGS__

/* Each pixel of YUYV is its brightness, and then one of the two colours that it shares with a neighbour. */
static const char filter[] = TEXT(
  static int clamp(int v, int lo, int hi) { return v < lo ? lo : v > hi ? hi : v; }

  void sharpen(int h, int w, unsigned char amount, const unsigned char in[h][w][2], unsigned char out[h][w][2]) {
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int around = in[clamp(y - 1, 0, h - 1)][x][0] + in[clamp(y + 1, 0, h - 1)][x][0] +
                     in[y][clamp(x - 1, 0, w - 1)][0] + in[y][clamp(x + 1, 0, w - 1)][0];
        out[y][x][0] = clamp(in[y][x][0] + (4 * in[y][x][0] - around) * amount / 16, 16, 235);
        out[y][x][1] = in[y][x][1];
      }
  }
);

static loopcast_controls *controls;

static void stop(int number) {
  (void)number;
  loopcast_controls_stop(controls);
}

static void check(int status) {
  if (status < 0) {
    fprintf(stderr, "camera: %s\n", loopcast_last_error());
    exit(1);
  }
}

/* Prints the notes from one on, and returns how many there are. */
static size_t print_notes(const loopcast_stream *stream, size_t index) {
  for (const char *note; (note = loopcast_stream_note(stream, index)); index++) fprintf(stderr, "note: %s\n", note);
  return index;
}

int main(int count, char **words) {
  char source[4096];
  long pictures = count == 4 ? strtol(words[3], NULL, 10) : 0;
  if ((count != 3 && pictures <= 0) || snprintf(source, sizeof source, "v4l2:%s,format=YUYV", words[1]) >= (int)sizeof source) {
    fputs("usage: camera DEVICE FILE.npy [PICTURES]\n", stderr);
    return 2;
  }

  loopcast_runtime *runtime;
  loopcast_device *gpu;
  loopcast_function *sharpen;
  check(loopcast_runtime_new(&runtime));
  check(loopcast_device_open(runtime, "gles", &gpu));
  check(loopcast_compile_text(filter, "sharpen", LOOPCAST_EXACT, &sharpen));

  /* The camera gives `h` and `w`, and says when each block is due. */
  loopcast_builder *builder;
  loopcast_stream *stream;
  check(loopcast_builder_new(sharpen, &builder));
  check(loopcast_builder_source(builder, "in", source));
  check(loopcast_builder_sink(builder, "out", words[2]));
  check(loopcast_builder_set(builder, "amount", loopcast_integer(12)));
  if (pictures) check(loopcast_builder_blocks(builder, pictures));
  check(loopcast_stream_open(builder, gpu, &stream));

  check(loopcast_stream_controls(stream, &controls));
  signal(SIGINT, stop);
  check(loopcast_stream_start(stream));
  size_t printed = print_notes(stream, 0);

  loopcast_report report;
  check(loopcast_stream_finish(stream, &report));
  signal(SIGINT, SIG_DFL);
  print_notes(stream, printed);
  fputs(report.text, stdout);

  loopcast_controls_free(controls);
  loopcast_stream_free(stream);
  loopcast_builder_free(builder);
  loopcast_function_free(sharpen);
  loopcast_device_free(gpu);
  loopcast_runtime_free(runtime);
}
