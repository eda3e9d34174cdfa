"""Calls beside other threads, and in other processes."""

import faulthandler
import multiprocessing.pool
import threading
import unittest

import loopcast
import numpy as np

MODULE = loopcast.from_source("""
long total(int n, const int x[n]) {
  long sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] % 7;
  return sum;
}
void meet(volatile int *flags) {
  flags[0] = 1;
  while (!flags[1]) {}
}
""")
X = np.arange(3_000_000, dtype=np.int32)
TOTAL = (X % 7).sum()


def total_and_device(_):
    outcome = MODULE.total.run(X)
    return outcome.value, outcome.launches[0].device


class Processes(unittest.TestCase):
    def test_python_runs_on_during_a_call_and_sees_the_same_memory(self):
        flags = np.zeros(2, np.int32)
        call = threading.Thread(target=MODULE.meet, args=[flags])
        call.start()
        while not flags[0]:
            self.assertTrue(call.is_alive())
        flags[1] = 1
        call.join()

    def test_threads_call_at_once(self):
        with multiprocessing.pool.ThreadPool(4) as pool:
            self.assertEqual(pool.map(MODULE.total, [X] * 40), [TOTAL] * 40)

    def test_a_forked_child_calls_after_its_parent_has(self):
        self.assertEqual(MODULE.total(X), TOTAL)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            self.assertEqual(pool.map(total_and_device, range(9)), [(TOTAL, "cpu")] * 9)
        self.assertEqual(MODULE.total(X), TOTAL)

    def test_functions_and_buffers_can_be_sent(self):
        for method in ["fork", "spawn"]:
            with multiprocessing.get_context(method).Pool(2) as pool:
                self.assertEqual(pool.map(MODULE.total, [X, loopcast.Buffer(X)]), [TOTAL] * 2)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(300, exit=True)
    unittest.main()
