"""What is installed beside the module."""

import importlib.metadata
import json
import subprocess
from pathlib import Path

import hexbridge
import numpy as np
import pytest
from ai_edge_litert.interpreter import load_delegate
from models import interpreter
from numpy.testing import assert_array_equal
from small_models import LAYERS, codes

SHARED = Path(__file__).parents[3] / "shared"


def test_the_command_is_of_the_same_version(command):
    assert hexbridge.__version__ == importlib.metadata.version("hexbridge")
    assert command("--version") == f"hexbridge {hexbridge.__version__}\n"


def test_the_delegate_and_the_simulator_give_a_sessions_results():
    (expected,) = hexbridge.Session(LAYERS, device="hexagon").run([codes()])
    options = {"device": "hexagon", "runtime": hexbridge.simulator_path()}
    session = hexbridge.Session(LAYERS, **options)
    assert_array_equal(session.run([codes()])[0], expected)
    with pytest.raises(hexbridge.OptionError, match="HEXAGON_STUB_FAULTS"):
        session.faults.inject("execute=die")
    litert = interpreter(LAYERS, load_delegate(hexbridge.delegate_path(), options))
    litert.allocate_tensors()
    litert.set_tensor(0, codes())
    litert.invoke()
    assert_array_equal(
        litert.get_tensor(litert.get_output_details()[0]["index"]), expected
    )


def test_the_libraries_need_no_python_and_only_the_simulator_exports_its_calls():
    def symbols(path):
        return subprocess.check_output(["nm", "-D", path], text=True)

    assert " T hexagon_nn_init" in symbols(hexbridge.simulator_path())
    for path in [hexbridge.delegate_path(), hexbridge.simulator_path()]:
        assert " U Py" not in symbols(path)
    for path in [hexbridge.delegate_path(), hexbridge._native.__file__]:
        assert "hexagon_nn_" not in symbols(path)


def test_a_skel_is_sought_beside_its_library_although_there_are_threads(script):
    source = """
        import os, threading
        import hexbridge
        from small_models import LAYERS

        threading.Thread(target=threading.Event().wait, daemon=True).start()
        hexbridge.Session(LAYERS, runtime=hexbridge.simulator_path())
        os.system("printenv ADSP_LIBRARY_PATH")
    """
    assert str(Path(hexbridge.simulator_path()).parent) in script(source)


@pytest.mark.parametrize("device", ["auto", "cpu", "hexagon"])
@pytest.mark.parametrize(
    "case", sorted(SHARED.glob("models/*/case.json")), ids=lambda path: path.parent.name
)
def test_shared_models(case, device, monkeypatch):
    monkeypatch.syspath_prepend(SHARED / "tools")
    from model_cases import Tensor, judge

    folder, session = (
        case.parent,
        hexbridge.Session(case.parent / "model.tflite", device=device),
    )
    inputs = [np.load(folder / f"input_{k}.npy") for k in range(len(session.inputs))]
    outputs = [
        Tensor(y.dtype.str[1:], y.shape, y.ravel().tolist())
        for y in session.run(inputs)
    ]
    assert judge(folder, json.loads(case.read_text()), outputs)
