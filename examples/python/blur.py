"""Blurs a picture with a C function."""

from pathlib import Path

import loopcast
import numpy as np

blur = loopcast.load(Path(__file__).parent.parent / "blur.c").blur
photo = np.random.default_rng(1).integers(256, size=(480, 640, 3), dtype=np.uint8)

# The sizes follow from the shape, and the output is made.
soft = blur(photo)
print(f"the spread fell from {photo.std():.1f} to {soft.std():.1f}")

# Buffers stay on the device between calls.
softer = blur(blur(loopcast.Buffer(photo)))
assert np.array_equal(softer.numpy(), blur(soft))
