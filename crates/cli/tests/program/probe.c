/* probe OUTPUTS INPUTS FILE: two JACK clients that stand on either side of the one under test.

   `source:out_C` plays `sample(t, C - 1)`. From the first sound at any `sink:in_C`, each frame goes into FILE as floats: t, and
   then each input. A number on the standard input sets the server's period, and its end ends the program. */
#include <jack/jack.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST = 512 };
static jack_port_t *outputs[MOST + 1], *inputs[MOST + 1]; /* The first of each carries t. */
static int output_count, input_count;
static FILE *file;

static float sample(unsigned t, int channel) { return (float)((t % 4096 + 1) * MOST + channel) / (1 << 23); }

static int play(jack_nframes_t frames, void *unused) {
  static unsigned now;
  for (int port = 0; port <= output_count; port++) {
    float *buffer = jack_port_get_buffer(outputs[port], frames);
    for (unsigned i = 0; i < frames; i++) buffer[i] = port ? sample(now + i, port - 1) : now + i;
  }
  now += frames;
  return 0;
}

static int record(jack_nframes_t frames, void *unused) {
  static int has_heard;
  float *buffers[MOST + 1], frame[MOST + 1];
  for (int port = 0; port <= input_count; port++) buffers[port] = jack_port_get_buffer(inputs[port], frames);
  for (unsigned i = 0; i < frames; i++) {
    for (int port = 0; port <= input_count; port++) frame[port] = buffers[port][i], has_heard |= port && frame[port];
    if (has_heard) fwrite(frame, sizeof *frame, input_count + 1, file);
  }
  return fflush(file);
}

static jack_client_t *join(const char *name, JackProcessCallback work, jack_port_t **ports, int count, int flags) {
  jack_client_t *client = jack_client_open(name, JackNoStartServer | JackUseExactName, NULL);
  if (!client) exit(1);
  for (int port = 0; port <= count; port++) {
    char name[16];
    sprintf(name, !port ? "time" : flags == JackPortIsInput ? "in_%d" : "out_%d", port);
    if (!(ports[port] = jack_port_register(client, name, JACK_DEFAULT_AUDIO_TYPE, flags, 0))) exit(1);
  }
  if (jack_set_process_callback(client, work, NULL) || jack_activate(client)) exit(1);
  return client;
}

int main(int count, char **words) {
  if (count != 4 || !(file = fopen(words[3], "wb"))) return 2;
  output_count = atoi(words[1]), input_count = atoi(words[2]);
  join("source", play, outputs, output_count, JackPortIsOutput);
  jack_client_t *sink = join("sink", record, inputs, input_count, JackPortIsInput);
  if (jack_connect(sink, "source:time", "sink:time")) return 1;
  for (int period; puts("ready"), fflush(stdout), scanf("%d", &period) == 1;)
    if (jack_set_buffer_size(sink, period)) return 1;
  _exit(0);
}
