"""Loading, calling, buffers, errors and the command line."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import loopcast
import numpy as np
from numpy.testing import assert_array_equal

SOURCE = """
void saxpy(int n, float a, const float x[n], float y[n]) {
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}
long split(int h, int w, const int in[h][w], int flipped[w][h], int sums[h]) {
  long total = 0;
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) flipped[x][y] = in[y][x], sums[y] += in[y][x], total += in[y][x];
  return total;
}
void gather(int n, int m, const int at[n], const float x[m], float y[n]) {
  for (int i = 0; i < n; i++) y[i] = x[at[i]];
}
void fill(int n, unsigned char value, unsigned char *out) {
  for (int i = 0; i < n; i++) out[i] = value;
}
"""
MODULE = loopcast.from_source(SOURCE, on="cpu")
X = np.arange(50_000, dtype=np.float32)


class Calls(unittest.TestCase):
    def test_arrays_are_changed_in_place_with_sizes_given_or_not(self):
        y = np.ones_like(X)
        self.assertIsNone(MODULE.saxpy(2, X, y))
        MODULE.saxpy(len(X), 2.0, X, y)
        MODULE.saxpy(x=X, y=y, a=np.float32(2))
        assert_array_equal(y, 6 * X + 1)

    def test_outputs_are_made_and_follow_the_result(self):
        table = np.arange(12, dtype=np.int32).reshape(3, 4)
        total, flipped, sums = MODULE.split(in_=table)
        self.assertEqual(total, 66)
        assert_array_equal(flipped, table.T, strict=True)
        assert_array_equal(sums, table.sum(axis=1))
        self.assertEqual(MODULE.saxpy(1, X[:0]).shape, (0,))

    def test_loops_run_on_the_device_that_is_named(self):
        for device in ["cpu", "opencl"]:
            outcome = loopcast.from_source(SOURCE, on=device).saxpy.run(3, X)
            assert_array_equal(outcome.value, 3 * X)
            launches = [(it.line, it.device.split(":")[0], it.iterations, it.fallback) for it in outcome.launches]
            self.assertEqual(launches, [(3, device, len(X), None)])
        self.assertIn("opencl:0", [it.id for it in loopcast.devices()])

    def test_buffers_keep_the_order_of_calls(self):
        saxpy = loopcast.from_source(SOURCE, on="opencl").saxpy
        x, y = loopcast.Buffer(X), loopcast.Buffer.zeros(len(X), np.float32)
        fences = [saxpy.enqueue(1, x, y), saxpy.enqueue(2, y, x)]
        assert_array_equal(x.numpy(), 3 * X)
        self.assertEqual(fences[1].wait().launches[0].device, "opencl:0")
        y.write(5)
        self.assertIsInstance(made := saxpy(2, y), loopcast.Buffer)
        assert_array_equal(made, 10)
        self.assertRaisesRegex(TypeError, r"x\[n\]` must be a Buffer", saxpy.enqueue, 1, X, y)

    def test_a_wrong_argument_is_named(self):
        frozen = X.copy()
        frozen.flags.writeable = False
        for kind, words, arguments in [
            (TypeError, r"x\[n\].*float32.*float64", (1, X.astype(np.float64))),
            (TypeError, r"x\[n\].*>f4", (1, X.astype(">f4"))),
            (TypeError, r"x\[n\].*list", (1, [1.0])),
            (TypeError, r"float a.*str", ("1", X)),
            (TypeError, r"x\[n\]` is missing", (1,)),
            (TypeError, "5 arguments", (1, 2, X, X, X)),
            (ValueError, r"y", (1, X, X[1:].copy())),
            (ValueError, r"x", (1, X.reshape(2, -1))),
            (ValueError, r"y\[n\].*read-only", (1, X, frozen)),
        ]:
            with self.subTest(words):
                self.assertRaisesRegex(kind, words, MODULE.saxpy, *arguments)
        out = np.zeros(4, np.uint8)
        self.assertRaisesRegex(ValueError, "value.*256", MODULE.fill, 4, 256, out)
        self.assertRaisesRegex(TypeError, "value.*float", MODULE.fill, 4, 1.5, out)

    def test_faults_are_exceptions(self):
        self.assertRaisesRegex(loopcast.CheckError, "12.*out of bounds", MODULE.gather, np.int32([0, 9]), X[:9])
        self.assertRaises(loopcast.CheckError, MODULE.fill, 5, 1, np.zeros(4, np.uint8))
        self.assertRaisesRegex(loopcast.CompileError, "error", lambda: loopcast.from_source("void f( {").f)
        self.assertRaisesRegex(loopcast.Error, "absent.c", loopcast.load, "absent.c")
        self.assertRaisesRegex(AttributeError, "saxpy", lambda: MODULE.absent)
        self.assertRaisesRegex(ValueError, "quick", loopcast.from_source, SOURCE, math="quick")
        self.assertRaisesRegex(ValueError, "`on`", lambda: loopcast.from_source(SOURCE, on="abacus").saxpy)

    def test_built_ins_and_explanations(self):
        self.assertIn("add_f32", loopcast.builtins())
        assert_array_equal(loopcast.builtin("add_f32")(X, X), 2 * X)
        self.assertIn("parallel", MODULE.explain("saxpy"))

    def test_files_in_each_language_and_the_command_line(self):
        sources = {
            "f.c": "void f(int n, float y[n]) { for (int i = 0; i < n; i++) y[i] *= FACTOR; }",
            "f.rs": "pub fn f(y: &mut [f32]) { for y in y { *y *= 3.0; } }",
            "F.java": "class F { static void f(float[] y) { for (int i = 0; i < y.length; i++) y[i] *= 3; } }",
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in sources.items():
                file, y = Path(folder, name), X.copy()
                file.write_text(text)
                loopcast.load(file, define={"FACTOR": 3} if name == "f.c" else None).f(y)
                assert_array_equal(y, 3 * X)
            said = subprocess.check_output([sys.executable, "-m", "loopcast", "explain", file], text=True)
            self.assertIn("parallel", said)


if __name__ == "__main__":
    unittest.main()
