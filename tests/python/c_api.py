"""As much of hexbridge's C API as the tests need. HEXBRIDGE_LIBRARY names the library."""

import ctypes as c
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LIBRARY = os.environ["HEXBRIDGE_LIBRARY"]
API = c.CDLL(LIBRARY)
API.hexbridge_last_error.restype = c.c_char_p
API.hexbridge_model_output_count.restype = c.c_size_t
DEVICE_HEXAGON, DEVICE_CPU = 1, 2
LOG_WARN, LOG_INFO = 2, 3
# By `hexbridge_data_type`, from 1.
DTYPES = ("f4", "f2", "i8", "i4", "i2", "u2", "i1", "u1", "?", "c8")


class HexbridgeError(Exception):
    """A call failed."""


class Options(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("runtime", c.c_char_p),
        ("deadline_ms", c.c_uint64),
        ("device", c.c_uint32),
        ("power", c.c_uint32),
        ("threads", c.c_uint32),
        ("cpu_fallback", c.c_uint32),
    )


class TensorInfo(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("shape", c.POINTER(c.c_size_t)),
        ("rank", c.c_size_t),
        ("bytes", c.c_size_t),
        ("data_type", c.c_uint32),
        ("scale", c.c_float),
        ("zero_point", c.c_int32),
        ("open_axes", c.c_uint32),
    )


class Buffer(c.Structure):
    _fields_ = (("data", c.c_void_p), ("size", c.c_size_t))


def call(name: str, *arguments: object) -> None:
    if API[f"hexbridge_{name}"](*arguments):
        raise HexbridgeError(API.hexbridge_last_error().decode())


def buffers(arrays: list[NDArray[Any]]) -> tuple[object, c.c_size_t]:
    items = [Buffer(array.ctypes.data, array.nbytes) for array in arrays]
    return (Buffer * len(items))(*items), c.c_size_t(len(items))


@dataclass
class Session:
    model: c.c_void_p
    handle: c.c_void_p

    def run(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        outputs = []
        for index in range(API.hexbridge_model_output_count(self.model)):
            info = TensorInfo(size=c.sizeof(TensorInfo))
            call("model_output", self.model, c.c_size_t(index), c.byref(info))
            shape = info.shape[: info.rank]
            outputs.append(np.zeros(shape, DTYPES[info.data_type - 1]))
        call("session_run", self.handle, *buffers(inputs), *buffers(outputs))
        return outputs

    def reset_state(self) -> None:
        call("session_reset_state", self.handle)


@contextmanager
def open_session(file: bytes, device: int) -> Iterator[Session]:
    model, plan, session = c.c_void_p(), c.c_void_p(), c.c_void_p()
    with ExitStack() as handles:
        call("model_from_bytes", file, c.c_size_t(len(file)), c.byref(model))
        handles.callback(API.hexbridge_model_free, model)
        options = Options(size=c.sizeof(Options), device=device)
        call("plan_create", model, c.byref(options), c.byref(plan))
        handles.callback(API.hexbridge_plan_free, plan)
        call("session_create", plan, c.byref(session))
        handles.callback(API.hexbridge_session_free, session)
        yield Session(model, session)


def run_file(file: bytes, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Reads a .tflite file, and runs it once on the CPU device."""
    with open_session(file, DEVICE_CPU) as session:
        return session.run(inputs)


@contextmanager
def captured_log() -> Iterator[list[str]]:
    """Collects the library's messages, the delegate's included."""
    lines: list[str] = []
    callback = c.CFUNCTYPE(None, c.c_uint32, c.c_char_p, c.c_void_p)(
        lambda _level, message, _context: lines.append(message.decode())
    )
    call("set_log", LOG_INFO, callback, None)
    try:
        yield lines
    finally:
        call("set_log", LOG_WARN, None, None)
