/* Runs printed functions on an arena between two faulting pages, and compares what they do with a script.

   The script is 64-bit words: the number of images, the images, and then for each run its function, image, two
   arguments, outcome, result, and a count of (place, word) pairs by which the arena must then differ from the image. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "hooks.h"

enum { ARENA = 0x20000000, BYTES = 1 << 16, WORDS = BYTES / 8, CHECK_FAILED = 2, FAULTED = 3 };

typedef int function(char *arena, char *at, int64_t n, int64_t *result);
extern function *const functions[];
extern const char *const names[];

static sigjmp_buf escape;
static int64_t lent, result;

static int launch(const lc_site *site, lc_chunk chunk, const void *captures, int64_t start, int64_t end, int64_t grain,
                  int fixed, double cycles) {
  (void)site, (void)fixed, (void)cycles;
  for (int64_t from = start + (end - start - 1) / grain * grain; from >= start; from -= grain)
    if (!chunk(captures, from, from + grain < end ? from + grain : end)) return 0;
  return 1;
}

static void *scratch(int64_t bytes) {
  if (bytes > 1 << 30) return 0;
  lent += bytes;
  return aligned_alloc(64, (bytes + 63) & ~63);
}

static void release(void *memory, int64_t bytes) {
  lent -= bytes;
  free(memory);
}

/* The result becomes a hash of the site's text and the message. */
static void fail(const lc_site *site, const char *const *pieces, const int64_t *values, int count) {
  char message[500];
  int length = sprintf(message, "%s%s", site->text, pieces[0]);
  for (int k = 0; k < count; k++) length += sprintf(message + length, "%lld%s", (long long)values[k], pieces[k + 1]);
  uint64_t hash = 0;
  for (int k = 0; k < length; k++) hash = hash * 31 + (unsigned char)message[k];
  result = hash;
  siglongjmp(escape, CHECK_FAILED);
}

static char *allocation_start(const void *pointer) { return (void)pointer, (char *)ARENA; }

static char *allocation_end(const void *pointer) { return (void)pointer, (char *)ARENA + BYTES; }

static int64_t row_start(const lc_span *span, int64_t row) {
  return (uintptr_t)(span->rows < 0 ? span->pointer : ((void *const *)span->pointer)[row]);
}

static int apart(const lc_span *spans, int count) {
  for (const lc_span *a = spans; a < spans + count; a++)
    for (const lc_span *b = spans; b < spans + count; b++)
      for (int64_t i = 0; i < (a->rows < 0 ? 1 : a->rows); i++)
        for (int64_t j = 0; j < (b->rows < 0 ? 1 : b->rows); j++)
          if (a->written && (a != b || i != j) && a->low < a->high && b->low < b->high &&
              row_start(a, i) + a->low < row_start(b, j) + b->high &&
              row_start(b, j) + b->low < row_start(a, i) + a->high)
            return 0;
  return 1;
}

lc_hooks loopcast_hooks_v1 = {10, launch, scratch, release, fail, allocation_start, allocation_end, apart};

static void on_fault(int signal) { (void)signal, siglongjmp(escape, FAULTED); }

static int64_t next(void) {
  int64_t word;
  return fread(&word, 8, 1, stdin) == 1 ? word : -1;
}

static int outcome_of(function *run, int64_t at, int64_t n) {
  int escaped = sigsetjmp(escape, 1);
  return escaped ? escaped : run((char *)ARENA, (char *)(uintptr_t)at, n, &result);
}

int main(void) {
  char *guard = mmap((char *)ARENA - BYTES, 3 * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int64_t *arena = (int64_t *)ARENA, count = next(), *images = malloc(count * BYTES), runs = 0;
  if (guard + BYTES != (char *)arena || mprotect(arena, BYTES, PROT_READ | PROT_WRITE)) return perror("arena"), 1;
  if (fread(images, BYTES, count, stdin) != (size_t)count) return perror("images"), 1;
  signal(SIGSEGV, on_fault);
  signal(SIGFPE, on_fault);

  static int64_t expected[WORDS];
  for (int64_t number; (number = next()) >= 0; runs++) {
    memcpy(arena, memcpy(expected, images + next() * WORDS, BYTES), BYTES);
    long long at = next(), n = next(), wanted = next(), wanted_result = next();
    for (int64_t changes = next(); changes--;) {
      int64_t place = next();
      expected[place] = next();
    }
    lent = result = 0;
    int outcome = outcome_of(functions[number], at, n), place = 0;
    if (outcome == wanted && result == wanted_result && !lent && !memcmp(arena, expected, BYTES)) continue;
    while (place < WORDS - 1 && arena[place] == expected[place]) place++;
    printf("%s(at %lld, n %lld): outcome %d for %lld, result %lld for %lld, %lld bytes kept, %llx for %llx at %d\n",
           names[number], at - ARENA, n, outcome, wanted, (long long)result, wanted_result, (long long)lent,
           (long long)arena[place], (long long)expected[place], place * 8);
  }
  printf("%lld runs\n", (long long)runs);
  return 0;
}
