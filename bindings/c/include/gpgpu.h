/* Array work on a small board's GPU, with no C compiler on the board.

   It runs where LOOPCAST_ON says; if that is unset, on the OpenGL ES 2.0 GPU if there is one, else on the CPU. Each `int` is
   0 or a negative LOOPCAST_ERROR_, which loopcast_last_error() explains. Any thread may call, and calls take turns. */
#ifndef LOOPCAST_GPGPU_H
#define LOOPCAST_GPGPU_H

#include "loopcast.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps one context until gpgpu_deinit; without it, each call opens and closes its own. */
int gpgpu_init(void);
/* It first waits for the calls of gpgpu_enqueue. */
int gpgpu_deinit(void);
/* Where the last call ran, such as "gles:0" or "cpu"; "none" before the first. It is never freed. */
const char *gpgpu_device(void);

/* These are exact, and wrap at 32 bits. The arrays may overlap: all are read before `res` is written. */

int gpgpu_arrayAddition(int *a1, int *a2, int len, int *res);
/* res[i] = sum of kernel[k] * data[i - k], k <= i */
int gpgpu_firConvolution(int *data, int len, int *kernel, int size, int *res);
/* size x size, row-major */
int gpgpu_matrixMultiplication(int *a, int *b, int size, int *res);

/* Any built-in, after gpgpu_init, as loopcast_call and loopcast_enqueue would run it. Buffers stay on the GPU until they
   are read, so a chain is one call after another. */

int gpgpu_call(const char *builtin, int math, const loopcast_argument *arguments, size_t count, loopcast_outcome *outcome);
/* Returns at once. `fence` may be null, since reading a buffer waits for the calls that write it. gpgpu_device then gives
   where the call was sent, and the fence's outcome where it ran. */
int gpgpu_enqueue(const char *builtin, int math, const loopcast_argument *arguments, size_t count, loopcast_fence **fence);

#ifdef __cplusplus
}
#endif
#endif
