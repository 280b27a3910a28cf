"""Sessions: their models, options, inputs and results."""

import copy
import json
import logging
import pickle

import hexbridge
import numpy as np
import pytest
from hexbridge import Session
from models import interpreter
from numpy.testing import assert_array_equal
from small_models import (
    LAYERS,
    codes,
    counted_runs,
    difference,
    pairs,
    transposition,
    two_signatures,
)

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(("device", "chip"), [("cpu", None), ("hexagon", "v66")])
def test_it_gives_what_litert_gives(device, chip):
    reference = interpreter(LAYERS)
    reference.allocate_tensors()
    reference.set_tensor(0, codes())
    reference.invoke()
    expected = reference.get_tensor(reference.get_output_details()[0]["index"])
    session = Session(LAYERS, device=device, chip=chip)
    (found,) = session.run([codes()])
    np.testing.assert_allclose(found, expected, atol=2, strict=True)
    assert {it["device"] for it in session.plan["operations"]} - {"folded"} == {device}


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(2, 3)


LAYOUTS = [
    np.asfortranarray,
    unaligned,
    np.ma.array,
    memoryview,
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    lambda x: np.repeat(x, 3, axis=1)[:, ::3],
    lambda x: np.broadcast_to(x[0], (2, 3)),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f4", "i1", "u1", "i2", "i4", "i8", "?"])
def test_the_layout_of_an_array_does_not_count(dtype, layout):
    x = layout(X.astype(dtype))
    (y,) = Session(transposition(dtype)).run([x])
    assert_array_equal(y, np.array(x, dtype).T, strict=True)


def test_inputs_go_in_order_or_by_name():
    session = Session(difference(2, 3))
    for inputs in [[3 * X, X], (3 * X, X), {"right": X, "left": 3 * X}]:
        assert_array_equal(session.run(inputs)[0], 2 * X)
    assert_array_equal(Session(transposition("f4")).run(X)[0], X.T)


def test_scalars_and_empty_arrays_pass():
    (y,) = Session(difference()).run([np.float32(5), np.array(2, "f4")])
    assert_array_equal(y, np.array(3, "f4"), strict=True)
    assert Session(difference(-1, 3)).run([X[:0], X[:0]])[0].shape == (0, 3)


def test_results_are_the_callers_own():
    session = Session(difference(2, 3))
    (first,) = session.run([3 * X, X])
    session.run([X, X])[0][...] = 7
    del session
    assert_array_equal(first, 2 * X)
    assert first.flags.aligned


@pytest.mark.parametrize(
    ("inputs", "kind", "name", "text"),
    [
        ([X, X.T], hexbridge.InputShapeError, "right", "shape (3, 2); expected (2, 3)"),
        ([X.ravel(), X], hexbridge.InputShapeError, "left", "shape (6,)"),
        (
            [X, X.astype("f8")],
            hexbridge.InputTypeError,
            "right",
            "float64; expected float32",
        ),
        ([X.view("i4"), X], hexbridge.InputTypeError, "left", "is int32"),
        ([None, X], hexbridge.InputTypeError, "left", "is object"),
        ([X, [[1], [2, 3]]], hexbridge.InputTypeError, "right", "is no array"),
        ({"left": X}, hexbridge.InputError, "right", "is missing"),
        ({"left": X, "rite": X}, hexbridge.InputError, "rite", '"left", "right"'),
        ([X], hexbridge.InputError, None, "1 inputs were given"),
        (X, hexbridge.InputError, None, "1 inputs were given"),
    ],
)
def test_a_wrong_input_is_named_also_after_pickling(inputs, kind, name, text):
    with pytest.raises(kind) as raised:
        Session(difference(2, 3)).run(inputs)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.input) == (kind, name)
    assert text in str(error)
    assert (name or "left") in str(error)


def test_ports_say_what_an_input_takes():
    session = Session(LAYERS)
    int8, shape = np.dtype("i1"), (1, 30, 62, 16)
    assert session.inputs == [
        hexbridge.Port("tensor 0", "tensor 0", int8, shape, (), 1 / 32, 0)
    ]
    assert session.outputs[0].shape == (1, 15, 10, 32)
    with pytest.raises(TypeError, match="int8 codes of scale 0.03125 and zero point 0"):
        session.run([np.zeros(shape, "f4")])


def test_open_axes_follow_the_inputs():
    session = Session(difference(-1, 3), shapes={"right": (5, 3), "left": (5, 3)})
    assert (session.outputs[0].shape, session.inputs[0].open_axes) == ((5, 3), (0,))
    for x in [X, X[:1], X]:
        assert_array_equal(session.run([3 * x, x])[0], 2 * x)
    with pytest.raises(hexbridge.InputShapeError, match="any size on axes"):
        session.run([X.T, X.T])
    with pytest.raises(hexbridge.InputShapeError, match="SUB") as raised:
        session.run([X, np.zeros((3, 3), "f4")])
    assert "'right': (3, 3)" in str(raised.value)
    assert_array_equal(session.run([3 * X, X])[0], 2 * X)
    for shape in [(-1, 3), (2,), 2]:
        with pytest.raises(hexbridge.InputShapeError, match="left"):
            Session(difference(-1, 3), shapes=[shape, (2, 3)])


def test_a_model_that_does_not_fit_its_placeholders_waits_for_sizes():
    session = copy.copy(Session(pairs()))
    with pytest.raises(hexbridge.ModelError, match="give the sizes"):
        _ = session.plan
    assert_array_equal(session.run([X.ravel()])[0], X.reshape(3, 2))


def test_signatures(caplog):
    x = np.array([2, 3], "f4")
    session = Session(two_signatures(), signature="square")
    assert (session.signatures, session.signature) == (["negate", "square"], "square")
    for name in ["x", "square_x:0"]:
        assert_array_equal(session.run({name: x})[session.output_index("y")], x * x)
    with pytest.raises(hexbridge.InputError, match="twice"):
        session.run({"x": x, "square_x:0": x})
    with pytest.raises(hexbridge.ModelError, match='no signature "cube"'):
        Session(two_signatures(), signature="cube")
    assert not caplog.records
    assert_array_equal(Session(two_signatures()).run([x])[0], -x)
    assert "none of the signatures" in caplog.text


def test_state_lasts_until_a_reset_and_through_a_failed_run():
    session = Session(counted_runs(), max_iterations=5)
    assert [session.run([np.int32(2)])[0] for _ in range(2)] == [1, 2]
    with pytest.raises(hexbridge.InputError, match="max_iterations"):
        session.run([np.int32(9)])
    assert session.run([np.int32(2)])[0] == 3
    session.reset_state()
    assert session.run([np.int32(2)])[0] == 1


def test_a_model_is_read_once(tmp_path):
    path, contents = tmp_path / "model.tflite", bytearray(LAYERS)
    path.write_bytes(contents)
    sessions = [Session(path), Session(str(path)), Session(contents)]
    path.write_bytes(b"exported again")
    contents[:] = bytes(len(contents))
    (expected,) = Session(LAYERS).run([codes()])
    for session in sessions + pickle.loads(pickle.dumps(sessions)):
        assert_array_equal(session.run([codes()])[0], expected)
    with pytest.raises(hexbridge.ModelError, match="model.tflite"):
        Session(path)
    with pytest.raises(hexbridge.ModelError):
        Session(LAYERS[:900])
    with pytest.raises(FileNotFoundError, match="absent"):
        Session(tmp_path / "absent")


def test_options_are_those_of_the_command(tmp_path, command):
    (tmp_path / "m").write_bytes(LAYERS)
    plan = Session(LAYERS, chip="sm8150", strict=True, least_offload=np.int64(5)).plan
    flags = "--chip=sm8150", "--strict", "--least-offload=5"
    assert plan == json.loads(command("inspect", tmp_path / "m", "--json", *flags))
    assert "cpu_fallback: true or false" in Session.__doc__
    with pytest.raises(
        hexbridge.OptionError, match='no option "devise"; expected device'
    ):
        Session(LAYERS, devise="cpu")
    with pytest.raises(hexbridge.OptionError, match="whole number of milliseconds"):
        Session(LAYERS, deadline=0.5)
    with pytest.raises(hexbridge.LoadError, match="absent.so"):
        Session(LAYERS, runtime=tmp_path / "absent.so")


def test_faults_reach_the_simulator():
    session = Session(LAYERS, device="hexagon")
    (expected,) = session.run([codes()])
    session.faults.inject("execute=die, execute#3=fail")
    assert_array_equal(session.run([codes()])[0], expected)
    with pytest.raises(hexbridge.DspError):
        session.run([codes()])
    assert session.faults.fired == ["execute_new#2=die", "execute_new#4=fail"]
    session.faults.reset()
    assert session.faults.fired == []
    with pytest.raises(hexbridge.OptionError, match="execute=melt"):
        session.faults.inject("execute=melt")
    with pytest.raises(hexbridge.DspError):
        Session(LAYERS, device="hexagon", faults="prepare=fail")
    with pytest.raises(TimeoutError):
        Session(LAYERS, device="hexagon", faults="execute=hang:900", deadline=9).run(
            [codes()]
        )


def test_the_log_goes_to_logging(caplog):
    session = Session(
        LAYERS, device="hexagon", cpu_fallback=True, faults="execute=fail"
    )
    assert not caplog.records
    session.run([codes()])
    (record,) = caplog.records
    assert (record.name, record.levelname) == ("hexbridge.session.fallback", "WARNING")
    assert session.plan["partitions"] == []
    with caplog.at_level(logging.INFO, "hexbridge"):
        assert Session(LAYERS).is_simulated
    assert "graphs run on the simulator" in caplog.text
