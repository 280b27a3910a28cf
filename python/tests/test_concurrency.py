"""Threads, signals and processes."""

import logging
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import hexbridge
import numpy as np
import pytest
from hexbridge import Session
from numpy.testing import assert_array_equal
from small_models import LAYERS, codes, counted_runs

ENDLESS = {"max_iterations": 2**63}


def wait_for_fault(session):
    while not session.faults.fired:
        time.sleep(0.01)


def test_threads_that_share_a_session_take_turns():
    session = Session(counted_runs())
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: session.run([np.int32(300)])[0], range(200))
        assert sorted(counts) == list(range(1, 201))


def test_other_threads_go_on_during_a_run_and_cannot_change_its_input():
    session, x = Session(LAYERS, device="hexagon"), codes()
    (expected,) = session.run([x])
    session.faults.inject("execute=hang")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, [x])
        wait_for_fault(session)
        x[...] = 0
        session.faults.release()
        assert_array_equal(running.result()[0], expected)


def test_ctrl_c_ends_a_loop_and_keeps_the_state(ctrl_c):
    session = Session(counted_runs(), **ENDLESS)
    with ctrl_c():
        session.run([np.int32(-1)])
    assert session.run([np.int32(1)])[0] == 1


@pytest.mark.parametrize("options", [{}, {"deadline": 10**9, "cpu_fallback": True}])
def test_ctrl_c_ends_the_wait_for_a_hung_dsp(ctrl_c, caplog, options):
    session = Session(LAYERS, device="hexagon", faults="execute=hang", **options)
    with ctrl_c():
        session.run([codes(1)])
    assert not caplog.records
    session.faults.release()
    expected = Session(LAYERS, device="hexagon").run([codes()])[0]
    np.testing.assert_allclose(session.run([codes()])[0], expected, atol=2)


def test_ctrl_c_ends_preparing(ctrl_c):
    with ctrl_c():
        Session(LAYERS, device="hexagon", faults="prepare=hang:60000")


def test_ctrl_c_ends_the_wait_for_another_threads_run(ctrl_c):
    session = Session(LAYERS, device="hexagon", faults="execute=hang")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(session.run, [codes()])
        wait_for_fault(session)
        with ctrl_c():
            session.run([codes()])
        session.faults.release()


def test_a_signal_handler_that_uses_the_running_session_gets_an_error():
    session = Session(counted_runs(), **ENDLESS)
    before = signal.signal(signal.SIGALRM, lambda *_: session.reset_state())
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(hexbridge.Error, match="during its own run"):
        session.run([np.int32(-1)])
    signal.signal(signal.SIGALRM, before)


def test_a_log_handler_may_run_a_model():
    other, counts = Session(counted_runs()), []
    handler, logger = logging.Handler(), logging.getLogger("hexbridge")
    handler.emit = lambda _: counts.append(other.run([np.int32(1)])[0])
    logger.addHandler(handler)
    Session(LAYERS, device="hexagon", cpu_fallback=True, faults="prepare=fail")
    logger.removeHandler(handler)
    assert counts == [1]


def test_a_program_ends_while_its_threads_and_its_library_hang(script):
    source = """
        import signal, sys, threading
        import hexbridge, numpy as np
        from small_models import LAYERS, codes, counted_runs

        loop = hexbridge.Session(counted_runs(), max_iterations=2**63)
        threading.Thread(target=loop.run, args=([np.int32(-1)],), daemon=True).start()
        hung = hexbridge.Session(LAYERS, device="hexagon", runtime=hexbridge.simulator_path())
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(print("ending")))
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        hung.run([codes()])
    """
    assert script(source, HEXAGON_STUB_FAULTS="execute=hang") == "ending\n"


def test_dropping_a_session_lets_the_user_of_its_library_go_on(script):
    source = """
        import threading, time
        import hexbridge
        from small_models import LAYERS, codes

        options = {"device": "hexagon", "runtime": hexbridge.simulator_path()}
        busy, dropped = (hexbridge.Session(LAYERS, **options) for _ in range(2))
        thread = threading.Thread(target=lambda: print(busy.run([codes()])[0].shape))
        thread.start()
        time.sleep(0.2)
        del dropped
        thread.join()
    """
    assert script(source, HEXAGON_STUB_FAULTS="execute=hang:900") == "(1, 15, 10, 32)\n"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pools_of_processes(script, method):
    source = f"""
        import multiprocessing
        import hexbridge, numpy as np
        from small_models import LAYERS, codes

        session = hexbridge.Session(LAYERS, device="hexagon", chip="v65", threads=2)
        samples = [[codes(seed)] for seed in range(4)]
        expected = list(map(session.run, samples))

        def run_inherited(inputs):
            return session.run(inputs)

        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                for run in [run_inherited, session.run]:
                    print(np.array_equal(pool.map(run, samples), expected))
                try:
                    pool.apply(session.run, [[codes()[0]]])
                except hexbridge.InputShapeError as error:
                    print(error.input)
    """
    quiet = {"PYTHONWARNINGS": "ignore::DeprecationWarning"}
    assert script(source, **quiet) == "True\nTrue\ntensor 0\n"


def test_a_child_can_use_a_session_that_was_running_at_the_fork(script):
    source = """
        import os, threading, time
        import hexbridge, numpy as np
        from small_models import counted_runs

        session = hexbridge.Session(counted_runs(), max_iterations=2**63)
        threading.Thread(target=session.run, args=([np.int32(-1)],), daemon=True).start()
        time.sleep(0.2)
        if os.fork():
            os.wait()
        else:
            print(session.run([np.int32(1)])[0])
    """
    assert script(source, PYTHONWARNINGS="ignore::DeprecationWarning") == "1\n"
