/* All of loopcast.h. The argument is a file that defines `float first(const float *x)`. */
#include <dlfcn.h>

#include "check.h"

static const char SOURCE[] = "typedef struct { short a, b; } pair;\n"
                             "void saxpy(int n, float a, const float x[n], float y[n]) {\n"
                             "  for (int i = 0; i < n; i++) y[i] += a * x[i];\n"
                             "}\n"
                             "unsigned long long mix(const pair *p, unsigned long long k) { return k - p[1].b; }\n";

static void buffers_check_their_bounds(void) {
  loopcast_buffer *buffer;
  short values[3] = {1, 2, 3};
  FAILS(loopcast_buffer_new(99, 1, NULL, &buffer), USAGE, "`type` is 99");
  CHECK(!buffer);
  FAILS(loopcast_buffer_new(LOOPCAST_I16, -1, NULL, &buffer), USAGE, "negative");
  FAILS(loopcast_buffer_new(LOOPCAST_I16, 1, NULL, NULL), USAGE, "`buffer` is null");
  OK(loopcast_buffer_new(LOOPCAST_I16, 3, values, &buffer));
  OK(loopcast_buffer_write(buffer, 2, 1, values));
  OK(loopcast_buffer_read(buffer, 1, 2, values));
  CHECK(values[0] == 2 && values[1] == 1 && values[2] == 3);
  FAILS(loopcast_buffer_read(buffer, 2, 2, values), USAGE, "not in a buffer of 3");
  FAILS(loopcast_buffer_write(buffer, 1, -1, values), USAGE, "not in a buffer of 3");
  FAILS(loopcast_buffer_write(buffer, 0, 1, NULL), USAGE, "`values` is null");
  FAILS(loopcast_buffer_read(NULL, 0, 1, values), USAGE, "`buffer` is null");
  loopcast_buffer_free(buffer), loopcast_buffer_free(NULL);
}

static void structs_and_large_numbers_pass(const loopcast_device *cpu) {
  loopcast_function *mix;
  loopcast_buffer *pairs;
  loopcast_outcome outcome;
  short values[] = {1, 2, 3, 4};
  OK(loopcast_compile_text(SOURCE, "mix", LOOPCAST_EXACT, &mix));
  OK(loopcast_buffer_new(LOOPCAST_BYTES, sizeof values, values, &pairs));
  loopcast_argument arguments[3] = {loopcast_array(pairs), loopcast_unsigned(UINT64_MAX)};
  OK(loopcast_call(mix, cpu, arguments, 2, &outcome));
  CHECK((uint64_t)outcome.integer == UINT64_MAX - 4 && !strcmp(outcome.device, "cpu"));
  FAILS(loopcast_call(mix, cpu, arguments, 3, NULL), USAGE, "`arguments[2]` was not made");
  FAILS(loopcast_call(mix, cpu, arguments, 1, NULL), USAGE, "is given 1");
  FAILS(loopcast_call(mix, cpu, NULL, 2, NULL), USAGE, "`arguments` is null");
  FAILS(loopcast_call(NULL, cpu, arguments, 2, NULL), USAGE, "`function` is null");
  FAILS(loopcast_call(mix, NULL, arguments, 2, NULL), USAGE, "`device` is null");
  arguments[0] = loopcast_array(NULL);
  FAILS(loopcast_call(mix, cpu, arguments, 2, NULL), USAGE, "null buffer");
  loopcast_function_free(mix), loopcast_buffer_free(pairs);
}

/* EGL's functions are looked up, so that the test needs neither its headers nor more flags. */
static void make_own_context(void) {
  enum { SURFACELESS = 0x31DD, CLIENT_VERSION = 0x3098, NONE = 0x3038 };
  void *egl = dlopen("libEGL.so.1", RTLD_NOW);
  void *(*get_display)(unsigned, void *, const void *), *(*create_context)(void *, void *, void *, const int *);
  unsigned (*initialize)(void *, int *, int *), (*make_current)(void *, void *, void *, void *);
  CHECK(egl != NULL);
  *(void **)&get_display = dlsym(egl, "eglGetPlatformDisplay");
  *(void **)&initialize = dlsym(egl, "eglInitialize");
  *(void **)&create_context = dlsym(egl, "eglCreateContext");
  *(void **)&make_current = dlsym(egl, "eglMakeCurrent");
  void *display = get_display(SURFACELESS, NULL, NULL);
  CHECK(initialize(display, NULL, NULL));
  void *context = create_context(display, NULL, NULL, (const int[]){CLIENT_VERSION, 2, NONE});
  CHECK(context && make_current(display, NULL, NULL, context));
}

static void take_as_texture(const loopcast_buffer *buffer) {
  loopcast_runtime *runtime;
  loopcast_device *gpu;
  loopcast_texture texture = {0, 0, 0};
  make_own_context();
  OK(loopcast_runtime_new(&runtime));
  OK(loopcast_device_open(runtime, "gles", &gpu));
  CHECK(loopcast_buffer_textures(buffer, gpu, NULL, 0) == 1 && loopcast_buffer_textures(buffer, gpu, &texture, 1) == 1);
  CHECK(texture.name && texture.width >= 3 && texture.height == 1);
  loopcast_device_free(gpu);
  loopcast_runtime_free(runtime);
}

int main(int argc, char **argv) {
  loopcast_runtime *runtime;
  loopcast_device *cpu, *gpu;
  CHECK(argc == 2);
  OK(loopcast_runtime_new(&runtime));
  CHECK(!strcmp(loopcast_runtime_device_id(runtime, 0), "cpu") && !loopcast_runtime_device_id(runtime, 99));
  CHECK(!strcmp(loopcast_builtin_name(1), "add_i32") && !loopcast_builtin_name(999));
  FAILS(loopcast_device_open(runtime, "gles:7", &gpu), USAGE, "absent");
  FAILS(loopcast_device_open(NULL, "cpu", &cpu), USAGE, "`runtime` is null");
  FAILS(loopcast_device_urgent(NULL, &cpu), USAGE, "`device` is null");
  loopcast_device *ordinary;
  OK(loopcast_device_open(runtime, NULL, &ordinary));
  OK(loopcast_device_urgent(ordinary, &cpu));
  loopcast_device_free(ordinary);
  OK(loopcast_device_open(runtime, "gles", &gpu));
  loopcast_runtime_free(runtime);
  buffers_check_their_bounds();
  structs_and_large_numbers_pass(cpu);

  loopcast_function *saxpy, *first, *relu;
  FAILS(loopcast_compile_text("int f(", "f", LOOPCAST_EXACT, &saxpy), SOURCE, "does not compile");
  FAILS(loopcast_compile_file(argv[1], "second", LOOPCAST_EXACT, &first), SOURCE, "it has first");
  FAILS(loopcast_compile_file(NULL, "first", LOOPCAST_EXACT, &first), USAGE, "`path` is null");
  FAILS(loopcast_builtin("relu_f32", 2, &relu), USAGE, "`math` is 2");
  OK(loopcast_compile_text(SOURCE, "saxpy", LOOPCAST_FAST, &saxpy));
  OK(loopcast_compile_file(argv[1], "first", LOOPCAST_EXACT, &first));
  OK(loopcast_builtin("relu_f32", LOOPCAST_EXACT, &relu));

  float values[] = {1, -2, 3};
  loopcast_buffer *x, *y;
  loopcast_fence *fence, *next;
  loopcast_outcome outcome;
  loopcast_texture texture = {0, 0, 0};
  OK(loopcast_buffer_new(LOOPCAST_F32, 3, values, &x));
  OK(loopcast_buffer_new(LOOPCAST_F32, 3, NULL, &y));
  loopcast_argument of_saxpy[] = {loopcast_integer(3), loopcast_real(0.5), loopcast_array(x), loopcast_array(y)};
  loopcast_argument of_relu[] = {loopcast_integer(3), loopcast_array(y), loopcast_array(y)}, last = loopcast_part(y, 2, 1);
  OK(loopcast_enqueue(saxpy, gpu, of_saxpy, 4, NULL, 0, &fence));
  OK(loopcast_enqueue(relu, gpu, of_relu, 3, &fence, 1, &next));
  OK(loopcast_fence_wait(next, &outcome));
  CHECK(!strcmp(outcome.device, "gles:0") && loopcast_fence_is_reached(fence) == 1);
  FAILS(loopcast_buffer_textures(y, gpu, &texture, 1), DEVICE, "shares no textures");
  take_as_texture(y);
  FAILS(loopcast_buffer_textures(y, cpu, &texture, 1), DEVICE, "");
  OK(loopcast_call(first, cpu, &last, 1, &outcome));
  OK(loopcast_buffer_read(y, 0, 3, values));
  CHECK(outcome.real == 1.5 && values[0] == 0.5f && values[1] == 0);
  loopcast_fence_free(fence), loopcast_fence_free(next);

  /* A failure reaches the fence, and whoever reads what the call was to write. */
  of_saxpy[0] = loopcast_integer(4);
  OK(loopcast_enqueue(saxpy, cpu, of_saxpy, 4, NULL, 0, &fence));
  FAILS(loopcast_fence_wait(fence, NULL), CHECK, "`x` is shorter");
  FAILS(loopcast_buffer_read(y, 0, 3, values), SPOILT, "saxpy");
  OK(loopcast_buffer_write(y, 0, 3, values));
  OK(loopcast_buffer_read(y, 0, 3, values));
  FAILS(loopcast_fence_wait(NULL, NULL), USAGE, "`fence` is null");
  FAILS(loopcast_fence_is_reached(NULL), USAGE, "`fence` is null");

  loopcast_device_free(gpu), loopcast_device_free(cpu), loopcast_fence_free(fence);
  loopcast_function_free(saxpy), loopcast_function_free(first), loopcast_function_free(relu);
  loopcast_buffer_free(x), loopcast_buffer_free(y);
}
