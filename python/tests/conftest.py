import os
import signal
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest


@pytest.fixture
def command():
    """Runs the command that was installed with the package."""

    def run(*arguments):
        line = [Path(sys.executable).with_name("hexbridge"), *map(str, arguments)]
        return subprocess.run(
            line, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


@pytest.fixture
def script(tmp_path):
    """Runs a program in an interpreter of its own, which must end without a word of error."""

    def run(source, **variables):
        path = tmp_path / "program.py"
        path.write_text(textwrap.dedent(source))
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
        done = subprocess.run(
            [sys.executable, path],
            env=variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture
def ctrl_c():
    """Sends SIGINT during a block that would not end without it."""

    @contextmanager
    def during():
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        # A shell's background jobs start with the signal ignored.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        timer.start()
        try:
            with pytest.raises(KeyboardInterrupt):
                yield
        finally:
            timer.cancel()
            signal.signal(signal.SIGINT, before)

    return during
