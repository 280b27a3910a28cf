"""Options as keywords, and faults on request."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Mapping
from typing import Union

from . import _native
from ._model import FilePath

Option = Union[bool, int, FilePath, None]


def as_text(options: Mapping[str, Option]) -> dict[str, str]:
    """The options as the library's table reads them. `None` stands for the default."""
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        for name, value in options.items()
        if value is not None
    }


def start_engine(options: Mapping[str, Option], faults: str | None) -> _native.Engine:
    engine = _native.Engine(as_text(options))
    if faults:
        engine.inject_faults(faults)
    return engine


def describe_options() -> str:
    """The library's table, for a docstring."""
    rows = (
        f"{name}: {values}{f'; {default} by default' if default else ''}. {meaning}"
        for name, values, default, meaning in _native.options()
    )
    wrapper = textwrap.TextWrapper(88, " " * 4, " " * 8)
    return "\n".join(map(wrapper.fill, rows))


class Faults:
    """Makes calls to a session's built-in simulator go wrong, to test how a program recovers."""

    def __init__(self, engine: _native.Engine) -> None:
        self._engine = engine

    def inject(self, faults: str) -> None:
        """Adds entries `CALL[#N]=FAULT`, separated by commas, such as `execute#2=die`.

        The Nth call of that name from now meets the fault: `fail`, `die`, `restart`,
        `interrupt`, `out_of_memory`, `hang` or `hang:MILLISECONDS`.
        """
        self._engine.inject_faults(faults)

    @property
    def fired(self) -> list[str]:
        """The faults that have happened, as entries that would repeat them."""
        return self._engine.fired_faults()

    def release(self) -> None:
        """Lets the calls that hang go on."""
        self._engine.release_faults()

    def reset(self) -> None:
        """Forgets all faults, and ends the effects of those that have happened."""
        self._engine.reset_faults()
