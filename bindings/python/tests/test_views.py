"""Views of every kind give what the same loop gives in Python."""

import itertools
import unittest

import loopcast
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

MODULE = loopcast.from_source("""
void mix(int h, int w, const int x[h][w], int y[h][w]) {
  for (int i = 0; i < h; i++)
    for (int j = 0; j < w; j++) y[i][j] = (y[i][j] + 2 * x[i][j] + i) % 1000;
}
struct point { float x, y; };
void flip(int n, struct point p[n]) {
  for (int i = 0; i < n; i++) p[i].x = -p[i].y;
}
void rows(int h, int w, float **a, float last[h]) {
  for (int i = 0; i < h; i++)
    for (int j = 0; j < w; j++) last[i] = a[i][j] += i;
}
long misalignment(struct point p[1]) { return (long)p % _Alignof(struct point); }
""")
SIDE = 12
VIEWS = {
    "whole": lambda it: it[: SIDE**2].reshape(SIDE, SIDE),
    "shifted": lambda it: it[1 : SIDE**2 + 1].reshape(SIDE, SIDE),
    "transposed": lambda it: it[: SIDE**2].reshape(SIDE, SIDE).T,
    "strided": lambda it: it.reshape(2 * SIDE, 2 * SIDE)[::2, 1::2],
    "reversed": lambda it: it[: SIDE**2][::-1].reshape(SIDE, SIDE),
    "windows": lambda it: as_strided(it, (SIDE, SIDE), (4, 4)),
    "one row": lambda it: as_strided(it, (SIDE, SIDE), (0, 4)),
}


def mix_in_python(x, y):
    for i, j in np.ndindex(x.shape):
        y[i, j] = (y[i, j] + 2 * x[i, j] + i) % 1000


class Views(unittest.TestCase):
    def test_each_pair_of_views_of_one_array_or_of_two(self):
        for source, target, home in itertools.product(VIEWS, VIEWS, [0, 1]):
            with self.subTest(source=source, target=target, home=home):
                ours, right = (np.arange(8 * SIDE**2, dtype=np.int32).reshape(2, -1) for _ in range(2))
                for function, memory in [(MODULE.mix, ours), (mix_in_python, right)]:
                    function(VIEWS[source](memory[0]), VIEWS[target](memory[home]))
                assert_array_equal(ours, right)

    def test_inputs_may_be_read_only_or_unaligned(self):
        broadcast = np.broadcast_to(np.int32(7), (2, 3))
        unaligned = np.frombuffer(b"\0" + broadcast.tobytes(), np.int32, offset=1).reshape(2, 3)
        for x in [broadcast, unaligned]:
            assert_array_equal(MODULE.mix(x), [[14] * 3, [15] * 3])

    def test_structs_are_records_or_a_last_dimension(self):
        records, plain = np.array([(1, 2), (3, 4)], [("x", "f4"), ("y", "f4")]), np.float32([[1, 2], [3, 4]])
        MODULE.flip(records)
        MODULE.flip(plain)
        self.assertEqual(MODULE.misalignment(np.zeros(9, np.uint8)[1:].view(records.dtype)), 0)
        self.assertEqual(records.tolist(), [(-2, 2), (-4, 4)])
        assert_array_equal(plain, [[-2, 2], [-4, 4]])

    def test_a_table_of_rows_is_two_dimensions(self):
        table = np.zeros((3, 2), np.float32)
        self.assertEqual(MODULE.rows(3, 2, table).tolist(), [0, 1, 2])
        assert_array_equal(table, [[0, 0], [1, 1], [2, 2]])


if __name__ == "__main__":
    unittest.main()
