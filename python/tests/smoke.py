"""Runs the int8 model at the given path in each way, for Pythons that have only NumPy."""

import pickle
import sys

import hexbridge
import numpy as np

on_cpu = hexbridge.Session(sys.argv[1], device="cpu")
x = np.random.default_rng(0).integers(-128, 128, on_cpu.inputs[0].shape, np.int8)
(expected,) = on_cpu.run([x])
for runtime in [None, hexbridge.simulator_path()]:
    session = hexbridge.Session(sys.argv[1], device="hexagon", runtime=runtime)
    (found,) = pickle.loads(pickle.dumps(session)).run([x])
    np.testing.assert_allclose(found, expected, atol=2)
print(session, "agrees with the CPU")
