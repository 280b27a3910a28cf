"""The exceptions. The native module raises them by their names in the package."""

from __future__ import annotations


class Error(Exception):
    """The base of hexbridge's exceptions."""


class ModelError(Error, ValueError):
    """A model is invalid, unsupported or too large, or has nothing of that name."""


class InputError(Error, ValueError):
    """Inputs or samples do not fit the model.

    `input` is the name of the input, where the fault lies with one.
    """

    def __init__(self, message: str, input: str | None = None) -> None:
        super().__init__(message)
        self.input = input


class InputShapeError(InputError):
    """An array has another shape than its input."""


class InputTypeError(InputError, TypeError):
    """An array has another data type than its input."""


class OptionError(Error, ValueError):
    """An option does not exist, or does not take that value."""


class LoadError(Error, RuntimeError):
    """A runtime library cannot be found or started."""


class DspError(Error, RuntimeError):
    """The DSP or the simulator has refused a graph or failed a call."""


class DeadlineError(Error, TimeoutError):
    """Loading, preparing, a DSP call or a loop has missed its deadline."""


class QuantizeError(Error, ValueError):
    """The model cannot be quantized from these samples."""
