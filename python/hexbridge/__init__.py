"""Runs neural networks on a Qualcomm Hexagon DSP, on its simulator, or on the CPU.

    session = hexbridge.Session("model.tflite", device="hexagon", chip="v66")
    outputs = session.run([x])

`evaluate` says whether a model is right on a data set, `compare` finds the layer that is
wrong, and `quantize` makes an int8 model of a float one. The log goes to the logger
`hexbridge`.
"""

import sys
from pathlib import Path

from . import _native
from ._engine import Faults
from ._errors import (
    DeadlineError,
    DspError,
    Error,
    InputError,
    InputShapeError,
    InputTypeError,
    LoadError,
    ModelError,
    OptionError,
    QuantizeError,
)
from ._model import Port
from ._reports import Comparison, Evaluation, Plan, Quantized
from ._session import Session
from ._tools import compare, evaluate, quantize

__version__: str = _native.VERSION
__all__ = [
    "Comparison",
    "DeadlineError",
    "DspError",
    "Error",
    "Evaluation",
    "Faults",
    "InputError",
    "InputShapeError",
    "InputTypeError",
    "LoadError",
    "ModelError",
    "OptionError",
    "Plan",
    "Port",
    "QuantizeError",
    "Quantized",
    "Session",
    "compare",
    "delegate_path",
    "evaluate",
    "quantize",
    "simulator_path",
]


def delegate_path() -> str:
    """The library for LiteRT's `load_delegate`. It has the C API and NNAPI too."""
    return _library_path("hexbridge_ffi")


def simulator_path() -> str:
    """The simulator as a hexagon_nn library, for `runtime=` and for other programs."""
    return _library_path("hexagon_stub")


def _library_path(name: str) -> str:
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return str(Path(__file__).with_name(f"lib{name}.{suffix}"))


# Tracebacks then name the exceptions as users import them.
for _name in __all__:
    if _name.endswith("Error"):
        globals()[_name].__module__ = __name__
