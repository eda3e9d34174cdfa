/* The overlap test. A written span must be clear of every other span, and so must each of its rows. */

typedef struct {
  uintptr_t low, high;
  int written;
} lc_interval;

/* Bytes low..high from a pointer. A footprint may reach past either end of memory; it is cut there. */
static lc_interval interval_of(const lc_span *span, int64_t row) {
  uintptr_t base = (uintptr_t)(span->rows < 0 ? span->pointer : ((const void *const *)span->pointer)[row]);
  lc_interval interval = {.written = span->written != 0};
  if (__builtin_add_overflow(base, span->low, &interval.low)) interval.low = span->low < 0 ? 0 : UINTPTR_MAX;
  if (__builtin_add_overflow(base, span->high, &interval.high)) interval.high = span->high < 0 ? 0 : UINTPTR_MAX;
  return interval;
}

static int64_t intervals_in(const lc_span *span) {
  return span->low >= span->high ? 0 : span->rows < 0 ? 1 : span->rows;
}

/* The end of the ascending run that starts at `first`. */
static size_t run_end(const lc_interval *intervals, size_t first, size_t count) {
  if (first < count)
    while (++first < count && intervals[first - 1].low <= intervals[first].low) {
    }
  return first;
}

/* Merges the runs that are there, so that tables in order cost little. The result is in one of the buffers. */
static lc_interval *sort_intervals(lc_interval *from, lc_interval *to, size_t count) {
  while (run_end(from, 0, count) < count) {
    for (size_t out = 0; out < count;) {
      size_t a = out, middle = run_end(from, a, count), b = middle, end = run_end(from, b, count);
      while (out < end) to[out++] = b == end || (a < middle && from[a].low <= from[b].low) ? from[a++] : from[b++];
    }
    lc_interval *merged = to;
    to = from, from = merged;
  }
  return from;
}

static int sorted_apart(const lc_interval *intervals, size_t count) {
  uintptr_t touched_up_to = 0, written_up_to = 0;
  for (const lc_interval *next = intervals; next < intervals + count; next++) {
    if (next->low < (next->written ? touched_up_to : written_up_to)) return 0;
    if (next->high > touched_up_to) touched_up_to = next->high;
    if (next->written) written_up_to = next->high;
  }
  return 1;
}

static int apart(const lc_span *spans, int count) {
  enum { FEW = 32 };
  lc_interval few[2 * FEW];
  size_t total = 0, filled = 0;
  for (int k = 0; k < count; k++)
    if (__builtin_add_overflow(total, intervals_in(&spans[k]), &total) || total > PTRDIFF_MAX / 2 / sizeof *few)
      return 0;
  int64_t bytes = 2 * total * sizeof *few;
  lc_interval *intervals = total <= FEW ? few : scratch(bytes);
  if (!intervals) return 0;
  for (int k = 0; k < count; k++)
    for (int64_t row = 0, rows = intervals_in(&spans[k]); row < rows; row++) {
      intervals[filled] = interval_of(&spans[k], row);
      filled += intervals[filled].low < intervals[filled].high;
    }
  int result = sorted_apart(sort_intervals(intervals, intervals + total, filled), filled);
  if (intervals != few) release(intervals, bytes);
  return result;
}
