"""Run a model in LiteRT through the delegate, on zeros, and print its fastest time.

pip install ai-edge-litert
python run.py target/release/libhexbridge_ffi.so MODEL.tflite
"""

import argparse
import timeit

import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("model")
    parser.add_argument("runs", type=int, nargs="?", default=1)
    args = parser.parse_args()

    delegate = load_delegate(args.library, {"device": "auto", "log_level": "info"})
    interpreter = Interpreter(args.model, experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], np.zeros(port["shape"], port["dtype"]))
    fastest = min(timeit.repeat(interpreter.invoke, number=1, repeat=args.runs))
    for number, port in enumerate(interpreter.get_output_details()):
        print(f"output {number}: shape {interpreter.get_tensor(port['index']).shape}")
    print(f"{fastest * 1e3:.4f} ms")


if __name__ == "__main__":
    main()
