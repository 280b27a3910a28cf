"""Runs a model on NumPy arrays."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._engine import Faults, Option, as_text, describe_options, start_engine
from ._model import (
    ByInput,
    Inputs,
    ModelSource,
    Port,
    checked_array,
    in_input_order,
    open_model,
    ports,
    with_shapes,
)
from ._reports import Plan


class Session:
    """A model that is ready to run, with the state that it keeps between runs.

    `model` is the path or the contents of a .tflite file, which is read once. `signature`
    chooses an entry point. `shapes`, in order or by name, sets open axes ahead of the first
    run. `faults` are injected before the model is prepared; see `Faults.inject`.

    Threads that share a session take turns. A pickled or copied session starts anew from
    the same model and options. These are the options:
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        signature: str | None = None,
        shapes: ByInput[Sequence[int]] | None = None,
        faults: str | None = None,
        **options: Option,
    ) -> None:
        opened = open_model(model, signature, shapes)
        self._recipe: dict[str, Any] = {"signature": signature, "faults": faults}
        self._recipe.update(as_text(options))
        self._engine = start_engine(options, faults)
        self._lock = threading.RLock()
        self._adopt(opened)
        self._input_names = {port.name for port in self._inputs}
        _sessions.add(self)

    def _adopt(self, model: _native.Model) -> None:
        # A model that does not fit its placeholder sizes waits for the first run's.
        waits = not model.is_bound and model.inputs
        runner = None if waits else self._engine.compile(model)
        self._model, self._runner, self._inputs, self._outputs = (
            model,
            runner,
            ports(model.inputs),
            ports(model.outputs),
        )

    def _ready_runner(self) -> _native.Runner:
        if self._runner is None:
            self._runner = self._engine.compile(self._model)
        return self._runner

    def run(self, inputs: Inputs) -> list[NDArray[Any]]:
        """Runs the model, and gives a new array for each output.

        `inputs` is a list in the model's order, a dict by name, or the only input's array.
        Each has its input's data type, with any strides and byte order. Other sizes on
        open axes prepare the model again, in its initial state. A run that fails leaves
        the state as it was. After Ctrl-C the state is that before or after the whole run.
        """
        arrays = self._in_order(inputs)
        with self._lock:
            contents, runner = [], self._runner
            for port, array in zip(self._inputs, arrays):
                if (
                    type(array) is not np.ndarray
                    or array.dtype != port.dtype
                    or array.shape != port.shape
                ):
                    runner = None
                    break
                contents.append(array.tobytes())
            if runner is None:
                contents = self._fit_to(arrays)
                runner = self._ready_runner()
            results = zip(self._outputs, runner.run(contents))
        return [np.ndarray(port.shape, port.dtype, data) for port, data in results]

    def _in_order(self, inputs: Any) -> Sequence[Any]:
        """As `in_input_order`, which alone would take longer than the rest of a call."""
        count, names = len(self._inputs), self._input_names
        if isinstance(inputs, (list, tuple)) and len(inputs) == count:
            return inputs
        if isinstance(inputs, np.ndarray) and count == 1:
            return [inputs]
        if isinstance(inputs, dict) and len(inputs) == count and inputs.keys() == names:
            return [inputs[port.name] for port in self._inputs]
        return in_input_order(self._model, inputs)

    def _fit_to(self, inputs: Sequence[ArrayLike]) -> list[bytes]:
        """Checks the inputs, gives the open axes their sizes, and copies their contents."""
        pairs = enumerate(zip(self._inputs, inputs))
        arrays = [checked_array(index, port, value) for index, (port, value) in pairs]
        shapes = [array.shape for array in arrays]
        if shapes != [port.shape for port in self._inputs] or not self._model.is_bound:
            self._adopt(with_shapes(self._model, shapes))
        return [array.tobytes() for array in arrays]

    def reset_state(self) -> None:
        """Gives the model's variables their initial values, and clears its LSTMs."""
        with self._lock:
            if self._runner is not None:
                self._runner.reset_state()

    @property
    def inputs(self) -> list[Port]:
        """The inputs, at their present sizes."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[Port]:
        """The outputs, in the order in which `run` gives them."""
        return list(self._outputs)

    def output_index(self, name: str) -> int:
        """The place in `run`'s result of the output with this name or tensor name."""
        return self._model.output_index(name)

    @property
    def signatures(self) -> list[str]:
        """The names of the file's entry points. Older files have none."""
        return self._model.signatures

    @property
    def signature(self) -> str | None:
        """The entry point that this session runs."""
        return self._model.signature

    @property
    def plan(self) -> Plan:
        """What runs where, and why. After a fallback on the CPU, what really ran."""
        with self._lock:
            model, runner = self._model, self._ready_runner()
        return Plan(*self._engine.describe_plan(model, runner))

    @property
    def is_simulated(self) -> bool:
        """Whether the simulator stands in for a DSP."""
        return self._engine.is_simulator

    @property
    def faults(self) -> Faults:
        """The means to make this session's simulator fail."""
        return Faults(self._engine)

    def __reduce__(self) -> tuple[Callable[[bytes], Session], tuple[bytes]]:
        model = self._model
        shapes = (
            [port.shape for port in ports(model.inputs)] if model.is_bound else None
        )
        make = functools.partial(type(self), shapes=shapes, **self._recipe)
        return make, (model.to_bytes(),)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name!r}: {port.dtype}{list(port.shape)}" for port in side)
            for side in (self._inputs, self._outputs)
        )
        return f"<hexbridge.Session {inputs} -> {outputs}>"


if Session.__doc__:
    Session.__doc__ += f"\n{describe_options()}\n"

_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _abandon_runs() -> None:
    """A fork's child lacks the threads that were using sessions, so those start anew."""
    for session in _sessions:
        if session._lock.acquire(blocking=False):
            session._lock.release()
        else:
            session._lock, session._runner = threading.RLock(), None


os.register_at_fork(after_in_child=_abandon_runs)
