/* Makes the calls that standard input describes, and writes their answers. The other half is src/native.rs.
 * Everything is a 64-bit word or a run of bytes. It follows hooks.h. */
#include <fenv.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

#pragma weak loopcast_hooks_v1

/* An entry returns 0 if its function declined the call. */
extern int (*const entries[])(const uint64_t *arguments, uint64_t *result);
extern const int entries_are_checked;

enum { RETURNED, FAILED };
enum { MOST = 1024, MARGIN = 0xa5, SECONDS = 60 };

static struct {
  char *start, *end, *first_page, *end_of_pages;
} allocations[MOST];
static uint64_t allocation_count;
static jmp_buf way_out;
static char message[4096];

static void die(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static uint64_t get(void) {
  uint64_t word;
  if (fread(&word, sizeof word, 1, stdin) != 1) exit(0);
  return word;
}

static void put(uint64_t word) { fwrite(&word, sizeof word, 1, stdout); }

static void fail(const lc_site *site, const char *const *pieces, const int64_t *values, int count) {
  FILE *text = fmemopen(message, sizeof message, "w");
  fprintf(text, "%d:%d: ", site ? site->line : 0, site ? site->column : 0);
  for (int k = 0; k < count; k++) fprintf(text, "%s%lld", pieces[k], (long long)values[k]);
  fputs(pieces[count], text);
  fclose(text);
  longjmp(way_out, 1);
}

static int allocation_of(const char *pointer) {
  for (uint64_t k = 0; k < allocation_count; k++)
    if (allocations[k].start <= pointer && pointer <= allocations[k].end) return k;
  return -1;
}

static char *allocation_start(const void *pointer) {
  return allocation_of(pointer) < 0 ? NULL : allocations[allocation_of(pointer)].start;
}

static char *allocation_end(const void *pointer) {
  return allocation_of(pointer) < 0 ? (char *)INT64_MAX : allocations[allocation_of(pointer)].end;
}

/* The pages around each allocation stay unmapped, and the rest of its own are filled with a mark. */
static void read_allocations(void) {
  uint64_t page = sysconf(_SC_PAGESIZE);
  if ((allocation_count = get()) > MOST) die("too many allocations");
  for (uint64_t k = 0; k < allocation_count; k++) {
    uint64_t start = get(), bytes = get(), first = start / page * page, end = (start + bytes + page - 1) / page * page;
    allocations[k].start = (char *)start, allocations[k].end = (char *)start + bytes;
    allocations[k].first_page = (char *)first, allocations[k].end_of_pages = (char *)end;
    if (first == end) continue;
    if (mmap((void *)first, end - first, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != (void *)first)
      die("the address of an allocation is taken");
    memset((void *)first, MARGIN, end - first);
    if (fread((void *)start, 1, bytes, stdin) != bytes) die("the input is cut short");
    ASAN_POISON_MEMORY_REGION((void *)first, start - first);
    ASAN_POISON_MEMORY_REGION((void *)(start + bytes), end - start - bytes);
  }
}

static void check_margin(const char *start, const char *end) {
  for (; start < end; start++)
    if (*(const unsigned char *)start != MARGIN) die("a store next to an array");
}

int main(void) {
  if (entries_are_checked) {
    loopcast_hooks_v1.fail = fail;
    loopcast_hooks_v1.allocation_start = allocation_start;
    loopcast_hooks_v1.allocation_end = allocation_end;
  }
  for (;;) {
    static uint64_t arguments[MOST], result;
    uint64_t entry = get(), count = get();
    if (count > MOST) die("too many arguments");
    for (uint64_t k = 0; k < count; k++) arguments[k] = get();
    read_allocations();
    result = 0, message[0] = 0;
    alarm(SECONDS);
    feclearexcept(FE_ALL_EXCEPT);
    if (setjmp(way_out) == 0) {
      if (!entries[entry](arguments, &result)) die("the function declined the call");
    }
    int rounded = fetestexcept(FE_INEXACT) != 0;
    for (uint64_t k = 0; k < allocation_count; k++) {
      ASAN_UNPOISON_MEMORY_REGION(allocations[k].first_page, allocations[k].end_of_pages - allocations[k].first_page);
      check_margin(allocations[k].first_page, allocations[k].start);
      check_margin(allocations[k].end, allocations[k].end_of_pages);
    }
    put(message[0] ? FAILED : RETURNED), put(result), put(rounded), put(strlen(message));
    fputs(message, stdout);
    for (uint64_t k = 0; k < allocation_count; k++) {
      fwrite(allocations[k].start, 1, allocations[k].end - allocations[k].start, stdout);
      munmap(allocations[k].first_page, allocations[k].end_of_pages - allocations[k].first_page);
    }
    fflush(stdout);
  }
}
