/* On three ranks: the last commits, and the other two add up its values on the device that the argument names. */
#include "check.h"

enum { N = 100000, FIRST = 1000, COUNT_SHARED = 50000 };

static const char source[] = "long sum(int n, const int x[n]) { long s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }";

static int64_t sum_on(const loopcast_function *sum, const loopcast_device *device, const loopcast_buffer *buffer) {
  loopcast_argument arguments[2];
  loopcast_outcome outcome;
  arguments[0] = loopcast_integer(N), arguments[1] = loopcast_array(buffer);
  OK(loopcast_call(sum, device, arguments, 2, &outcome));
  CHECK(!strcmp(outcome.device, "opencl:0"));
  return outcome.integer;
}

static void commit(loopcast_buffer *buffer) {
  static const int32_t one = 1, tens[3] = {10, 10, 10}, hundred = 100;
  loopcast_shared *shared, *twin;
  uint64_t version, before, after;
  OK(loopcast_buffer_write(buffer, FIRST, 1, &one));
  FAILS(loopcast_shared_new("values", buffer, N, 1, &shared), USAGE, "of a buffer that has 100000");
  OK(loopcast_shared_new("values", buffer, FIRST, COUNT_SHARED, &shared));
  FAILS(loopcast_shared_new("values", buffer, 0, 1, &twin), CLUSTER, "rank 2 already shares an object named `values`");
  OK(loopcast_cluster_barrier());
  OK(loopcast_cluster_sent_bytes(&before));
  CHECK(before == 2 * 4 * COUNT_SHARED);

  OK(loopcast_buffer_write(buffer, 2000, 3, tens));
  OK(loopcast_buffer_write(buffer, 3000, 1, &hundred));
  FAILS(loopcast_shared_mark_dirty(shared, 0, 1), USAGE, "are not in `values`");
  OK(loopcast_shared_mark_dirty(shared, 2000, 3));
  OK(loopcast_shared_commit(shared, buffer, &version));
  CHECK(version == 2);
  OK(loopcast_shared_commit(shared, buffer, &version));
  CHECK(version == 2);
  OK(loopcast_shared_mark_dirty(shared, 3000, 1));
  OK(loopcast_shared_commit(shared, buffer, NULL));
  OK(loopcast_cluster_sent_bytes(&after));
  CHECK(after - before == 2 * 4 * (3 + 1));
  loopcast_shared_free(shared);
}

static void follow(loopcast_buffer *buffer, const char *name) {
  loopcast_runtime *runtime;
  loopcast_device *device;
  loopcast_function *sum;
  loopcast_mapped *mapped;
  loopcast_shared *twin;
  size_t first, count;
  uint64_t version;
  OK(loopcast_runtime_new(&runtime));
  OK(loopcast_device_open(runtime, name, &device));
  OK(loopcast_compile_text(source, "sum", LOOPCAST_EXACT, &sum));
  OK(loopcast_mapped_new("values", buffer, LOOPCAST_NEWEST, &mapped));
  OK(loopcast_mapped_state(mapped, &first, &count, &version));
  CHECK(first == FIRST && count == COUNT_SHARED && version == 1 && sum_on(sum, device, buffer) == 1);
  FAILS(loopcast_shared_new("values", buffer, 0, 1, &twin), CLUSTER, "rank 2 already shares");
  OK(loopcast_cluster_barrier());

  OK(loopcast_mapped_sync(mapped, buffer, 2));
  CHECK(sum_on(sum, device, buffer) == 31);
  OK(loopcast_mapped_sync(mapped, buffer, 3));
  CHECK(sum_on(sum, device, buffer) == 131);
  FAILS(loopcast_mapped_sync(mapped, buffer, 4), CLUSTER, "version 4 will not come");
  loopcast_mapped_free(mapped);
}

int main(int count, char **words) {
  loopcast_buffer *buffer;
  CHECK(count == 2 && loopcast_cluster_size() == 3);
  OK(loopcast_buffer_new(LOOPCAST_I32, N, NULL, &buffer));
  if (loopcast_cluster_rank() == 2)
    commit(buffer);
  else
    follow(buffer, words[1]);
  return 0;
}
