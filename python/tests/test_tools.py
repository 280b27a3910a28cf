"""`compare`, `evaluate` and `quantize`, held to the command."""

import json
import pickle
import threading
import time
from contextlib import suppress
from pathlib import Path

import hexbridge
import numpy as np
import pytest
from hexbridge import Session, compare, evaluate, quantize
from small_models import LAYERS, classifier, codes, counted_runs, difference

FLOAT = classifier()
SAMPLES = np.random.default_rng(0).normal(size=(40, 16)).astype("f4")
TRUTH = np.array([Session(FLOAT).run(x[None])[0].argmax() for x in SAMPLES])
INT8 = quantize(FLOAT, SAMPLES).model


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, contents in [("float", FLOAT), ("int8", INT8), ("layers", LAYERS)]:
        Path(name).write_bytes(contents)
    for name, array in [("x", SAMPLES), ("y", TRUTH), ("codes", codes())]:
        np.save(name, array)


def refilled():
    row = np.empty((1, 16), "f4")
    for row[0] in SAMPLES:
        yield [row]


FORMS_OF_SAMPLES = [
    lambda: "x.npy",
    lambda: Path("x.npy"),
    lambda: np.asfortranarray(SAMPLES.astype(">f8")),
    lambda: {"x": SAMPLES[:, None]},
    lambda: list(SAMPLES),
    lambda: ({"x": x} for x in SAMPLES),
    refilled,
]


def test_compare_gives_the_commands_json_and_page(command):
    expected = command(
        "compare", "layers", "-i", "codes.npy", "--json", "--html=a.html"
    )
    for inputs in [codes(), [codes()], "codes.npy", {"tensor 0": Path("codes.npy")}]:
        comparison = compare("layers", inputs)
        assert comparison == json.loads(expected)
    comparison.write_html("b.html")
    assert Path("b.html").read_text() == Path("a.html").read_text()
    assert comparison.first_fault is None
    assert str(comparison).startswith("The simulator agrees with the CPU")
    seeded = command("compare", "layers", "--seed=3", "--chip=v65", "--json")
    assert compare(LAYERS, seed=3, chip="v65") == json.loads(seeded)


def test_compare_refuses_what_would_show_nothing():
    with pytest.raises(hexbridge.Error, match="no operation runs on the DSP"):
        compare(LAYERS, device="cpu")
    with pytest.raises(hexbridge.Error, match="compared with itself"):
        compare(LAYERS, against="simulator")
    with pytest.raises(hexbridge.OptionError, match="against"):
        compare(LAYERS, against="gpu")
    with pytest.raises(hexbridge.InputTypeError, match="tensor 0"):
        compare(LAYERS, codes().astype("f4"))
    with pytest.raises(hexbridge.DspError):
        compare(LAYERS, faults="execute=fail", cpu_fallback=True)


@pytest.mark.parametrize("samples", FORMS_OF_SAMPLES)
def test_evaluate_gives_the_commands_json(command, samples):
    flags = "--samples=x.npy", "--truth=y.npy", "--baseline=float", "--json"
    expected = json.loads(command("evaluate", "int8", *flags))
    found = evaluate("int8", samples(), truth=TRUTH, baseline=FLOAT)
    assert found == expected
    assert (found.samples, found.baseline_accuracy) == (40, 1)


def test_evaluate_takes_the_commands_flags(command):
    Path("labels").write_text("a\nb\nc\nd\ne\n")
    flags = (
        "--samples=x.npy --truth=y.npy --labels=labels --task=classes --mean=1 --std=2"
    )
    flags += " --baseline=float --baseline-std=3 --chip=v66 --json --html=a.html"
    expected = json.loads(command("evaluate", "int8", *flags.split()))
    given = {"labels": "labels", "task": "classes", "mean": 1, "std": [2]}
    given |= {"baseline": "float", "baseline_std": 3, "chip": "v66"}
    names = np.array(list("abcde"), object)[TRUTH]
    for truth in ["y.npy", list(TRUTH), np.eye(5)[TRUTH], names]:
        assert evaluate("int8", SAMPLES, truth=truth, **given) == expected
    found = evaluate("int8", "x.npy", truth=TRUTH + 1, truth_offset=-1, **given)
    found.write_html("b.html")
    assert Path("b.html").read_text() == Path("a.html").read_text()
    with pytest.raises(OSError, match="no HTML page"):
        found.write_html("int8")


def test_evaluate_names_missed_limits_and_unreadable_samples(caplog):
    Path("set").mkdir()
    for number, x in enumerate(SAMPLES[:3]):
        np.save(f"set/{number}", x)
    Path("set/cut.npy").write_bytes(b"\x93NUMPY")
    found = evaluate(INT8, "set", baseline=FLOAT, min_snr=150)
    assert (found.samples, found.unreadable[0]["name"]) == (3, "cut.npy")
    assert "cut.npy is unreadable" in caplog.text
    assert found.failures[0] in str(found)
    copy = pickle.loads(pickle.dumps(found))
    assert (copy, repr(copy)) == (found, repr(found))


@pytest.mark.parametrize("tool", [evaluate, quantize])
def test_wrong_samples_are_named(tool):
    with pytest.raises(FileNotFoundError, match="absent"):
        tool(FLOAT, "absent")
    with pytest.raises(hexbridge.InputError, match='input 0 ."x"'):
        tool(FLOAT, SAMPLES[:, :9])
    with pytest.raises(hexbridge.InputShapeError, match="sample 1 has"):
        tool(FLOAT, [SAMPLES[0], SAMPLES[0, :9]])
    with pytest.raises(hexbridge.InputError, match="no samples"):
        tool(FLOAT, [])
    with pytest.raises(hexbridge.InputError, match="sample 0 is a path"):
        tool(FLOAT, ["x.npy"])
    with pytest.raises(hexbridge.InputError, match="'right'. is missing"):
        tool(difference(1, 16), {"left": SAMPLES})
    with pytest.raises(hexbridge.OptionError, match="std"):
        tool(FLOAT, SAMPLES, std=0)


@pytest.mark.parametrize("samples", FORMS_OF_SAMPLES)
def test_quantize_gives_the_commands_file_and_json(command, samples):
    flags = "--calibration=x.npy", "--io=uint8", "--keep-float=SOFTMAX", "--json"
    expected = json.loads(command("quantize", "float", "--output=a", *flags))
    found = quantize("float", samples(), io="uint8", keep_float="SOFTMAX")
    assert found == expected
    found.save("b")
    assert Path("b").read_bytes() == Path("a").read_bytes() == found.model
    assert "dB signal to noise" in str(found)


def test_quantize_says_when_samples_are_few(caplog):
    quantize(FLOAT, SAMPLES[:5])
    assert "5 samples are few" in caplog.text
    with pytest.raises(hexbridge.QuantizeError, match="too few"):
        quantize(FLOAT, SAMPLES[:2])


def test_a_plan_prints_and_has_a_page(command):
    plan = Session("layers").plan
    assert str(plan).startswith("The whole model goes to the DSP")
    plan.write_html("b.html")
    command("inspect", "layers", "--html=a.html")
    assert Path("b.html").read_text() == Path("a.html").read_text()


@pytest.mark.parametrize("tool", [evaluate, quantize])
def test_progress_ends_at_one_on_the_callers_thread(tool):
    told = []
    tool(FLOAT, SAMPLES, progress=lambda it: told.append((it, threading.get_ident())))
    assert told == sorted(told)
    assert told[-1] == (1, threading.get_ident())


def job_threads():
    names = (path.read_text() for path in Path("/proc/self/task").glob("*/comm"))
    return sum(name.startswith(("hexbridge-job", "hexbridge-eval")) for name in names)


@pytest.mark.parametrize(
    "endless",
    [
        lambda: compare(LAYERS, faults="execute=hang"),
        lambda: evaluate(INT8, SAMPLES, faults="execute=hang"),
        lambda: evaluate(counted_runs(), np.int32([-1] * 4), max_iterations=2**63),
        lambda: quantize(FLOAT, np.tile(SAMPLES, (100_000, 1))),
    ],
)
def test_ctrl_c_ends_the_wait_and_the_work(ctrl_c, endless):
    with ctrl_c():
        endless()
    for _ in range(600):
        with suppress(OSError):
            if not job_threads():
                return
        time.sleep(0.1)
    pytest.fail("the work goes on")
