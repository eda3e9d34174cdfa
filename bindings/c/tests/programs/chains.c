/* The rest of gpgpu.h: mistakes, the other built-ins, and calls that return at once. It is also built as C++. */
#include <gpgpu.h>

#include "check.h"

int main(void) {
  int x[4] = {1, -2, 3, -4};
  CHECK(!strcmp(gpgpu_device(), "none") && !*loopcast_last_error());
  FAILS(gpgpu_deinit(), USAGE, "gpgpu_init");
  FAILS(gpgpu_call("sum_i32", LOOPCAST_EXACT, NULL, 0, NULL), USAGE, "gpgpu_init");
  for (int is_kept = 0; is_kept < 2; is_kept++) {
    if (is_kept) OK(gpgpu_init());
    FAILS(gpgpu_arrayAddition(NULL, x, 4, x), USAGE, "`a1` is null");
    FAILS(gpgpu_arrayAddition(x, x, 0, NULL), USAGE, "`res` is null");
    FAILS(gpgpu_arrayAddition(x, x, -1, x), USAGE, "`len` is -1");
    FAILS(gpgpu_firConvolution(x, 4, NULL, 1, x), USAGE, "`kernel` is null");
    FAILS(gpgpu_firConvolution(x, 4, x, -3, x), USAGE, "`size` is -3");
    FAILS(gpgpu_matrixMultiplication(x, NULL, 2, x), USAGE, "`b` is null");
    FAILS(gpgpu_matrixMultiplication(x, x, -2, x), USAGE, "negative");
    FAILS(gpgpu_matrixMultiplication(x, x, 2147483647, x), USAGE, "cannot have");
  }
  FAILS(gpgpu_init(), USAGE, "already");
  FAILS(gpgpu_enqueue("nothing", LOOPCAST_EXACT, NULL, 0, NULL), USAGE, "no built-in `nothing`");
  FAILS(gpgpu_call(NULL, LOOPCAST_EXACT, NULL, 0, NULL), USAGE, "`builtin` is null");

  loopcast_buffer *in, *out;
  loopcast_fence *fence;
  loopcast_outcome outcome;
  OK(loopcast_buffer_new(LOOPCAST_I32, 4, x, &in));
  OK(loopcast_buffer_new(LOOPCAST_I32, 4, NULL, &out));
  loopcast_argument n = loopcast_integer(4), result = loopcast_array(out);
  loopcast_argument relu[] = {n, loopcast_array(in), result}, times[] = {n, result, loopcast_integer(10), result};
  loopcast_argument sum[] = {n, result};
  OK(gpgpu_enqueue("relu_i32", LOOPCAST_EXACT, relu, COUNT(relu), NULL));
  OK(gpgpu_enqueue("multiply_scalar_i32", LOOPCAST_EXACT, times, COUNT(times), &fence));
  OK(gpgpu_call("sum_i32", LOOPCAST_EXACT, sum, COUNT(sum), &outcome));
  CHECK(outcome.integer == 40 && !strcmp(outcome.device, "gles:0") && !strcmp(gpgpu_device(), "gles:0"));
  OK(loopcast_fence_wait(fence, &outcome));
  CHECK(!strcmp(outcome.device, "gles:0"));
  loopcast_fence_free(fence);

  /* Buffers outlive the context, and closing it waits. */
  OK(gpgpu_enqueue("multiply_scalar_i32", LOOPCAST_EXACT, times, COUNT(times), &fence));
  OK(gpgpu_deinit());
  CHECK(loopcast_fence_is_reached(fence) == 1);
  OK(loopcast_buffer_read(out, 0, 4, x));
  CHECK(x[0] == 100 && x[1] == 0 && x[2] == 300 && x[3] == 0);
  loopcast_fence_free(fence), loopcast_buffer_free(in), loopcast_buffer_free(out);
  return 0;
}
