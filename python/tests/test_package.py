"""Stubs, docstrings, threads and the GIL."""

import ast
import inspect
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import ridgeblas as rb
import threadpoolctl


def parameters(definition):
    found = definition.args
    defaults = [ast.literal_eval(value) for value in found.defaults + found.kw_defaults]
    return [each.arg for each in found.args], [each.arg for each in found.kwonlyargs], defaults


def test_the_stubs_match_the_functions_and_each_has_a_docstring():
    stubs = ast.parse(Path(rb.__file__).with_name("_core.pyi").read_text()).body
    stubs = {each.name: each for each in stubs if isinstance(each, ast.FunctionDef)}
    stubs = {name: stub for name, stub in stubs.items() if not name.startswith("_")}
    others = {"accelerate", "linalg", "Prepacked", "prepack", "Quantized", "quantize"}
    assert {*stubs, *others} == {name for name in dir(rb) if name[0] != "_"}
    for name, stub in stubs.items():
        function = getattr(rb, name)
        definition = ast.parse(f"def f{inspect.signature(function)}: ...").body[0]
        assert parameters(definition) == parameters(stub), name
        assert function.__doc__.endswith(".") and "->" not in function.__doc__, name


def test_a_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(rb.symv)) is rb.symv
    assert (rb.symv.__module__, rb.symv.__qualname__) == ("ridgeblas", "symv")


def test_the_extension_exports_one_name_and_ends_quietly():
    names = subprocess.check_output(["nm", "-Dj", "--defined-only", rb._core.__file__], text=True)
    assert names.split() == ["PyInit__core"]
    program = [sys.executable, "-c", "import ridgeblas"]
    assert subprocess.check_output(program, stderr=subprocess.STDOUT) == b""


def test_threadpoolctl_sees_and_limits_it():
    rb.set_num_threads(3)
    (found,) = (each for each in threadpoolctl.threadpool_info() if "ridge" in each["internal_api"])
    assert (found["num_threads"], found["version"]) == (3, rb.__version__)
    with threadpoolctl.threadpool_limits(1, user_api="blas"):
        assert rb.get_num_threads() == rb.info()["threads"] == 1
    assert rb.get_num_threads() == 3
    rb.set_num_threads(0)


def test_a_long_call_releases_the_gil():
    """With switching all but off, another thread can only run if the call lets it."""
    a, ran, gate = np.ones((300, 300)), [], threading.Lock()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    other.start()
    gate.release()
    ran_during_a_call = any(rb.gemm(a, a) is not None and ran for _ in range(2000))
    sys.setswitchinterval(interval)
    other.join()
    assert ran_during_a_call


@pytest.mark.parametrize(
    "call",
    ["gemm(a, a)", "copy(a.ravel()[::-1])", "nrm2([1.0] * 9)", "add(a[:2], out_dtype='f2')"],
)
def test_a_program_may_end_while_a_daemon_thread_is_in_a_call(call):
    program = f"""
import threading, time, numpy, ridgeblas
a = numpy.ones((200, 200))
def work():
    while True:
        ridgeblas.{call}
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
