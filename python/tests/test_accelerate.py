"""Unmodified programs on pip's NumPy and SciPy, under `ridgeblas run` and after accelerate()."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import ridgeblas

COMMAND = [sys.executable, "-m", "ridgeblas"]
# Its bits are ours only if each of the calls was.
WORK = """
import hashlib, numpy as np, scipy.linalg
a, b = np.random.default_rng(0).standard_normal((2, 150, 150))
results = [a @ b, np.linalg.solve(a, b), np.linalg.qr(a)[1], scipy.linalg.blas.dgemm(1, a, b),
           scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b), np.linalg.svd(a)[1],
           scipy.linalg.eigh(a + a.T)[0], np.vdot(a + 1j * b, b - 1j * a)]
print(*(hashlib.sha1(np.ascontiguousarray(x)).hexdigest() for x in results))
print(*(repr(float(np.abs(x).sum())) for x in results))
"""
ACCELERATE = "import ridgeblas; ridgeblas.accelerate()\n"


def python(program, *launcher):
    environment = os.environ | {"RIDGEBLAS_NUM_THREADS": "2"}
    command = [*launcher, sys.executable, "-c", program]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=["run", "accelerate"])
def on_ours(request):
    if request.param == "run":
        return lambda program: python(program, *COMMAND, "run", "--")
    return lambda program: python(ACCELERATE + program)


def test_every_way_in_gives_our_bits(tmp_path):
    report = tmp_path / "report.json"
    ours = python(WORK, *COMMAND, "run", "--json", "--output", report, "--")
    called = {row["routine"] for row in json.loads(report.read_text())["routines"]}
    assert called >= {"dgemm", "dgesv", "dgeqrf", "dgetrf", "dgetrs", "zdotc"}
    stock = python("import ridgeblas\n" + WORK)
    assert stock == python(WORK)
    (our_bits, our_sums), (stock_bits, stock_sums) = (
        [line.split() for line in each.splitlines()] for each in (ours, stock)
    )
    assert list(map(float, our_sums)) == pytest.approx(list(map(float, stock_sums)), rel=1e-9)
    assert not {*our_bits[1:3], *our_bits[4:7]} & set(stock_bits)

    assert python(ACCELERATE + WORK) == ours
    assert python(WORK + 2 * ACCELERATE + WORK) == stock + ours
    assert python(ACCELERATE + WORK, *COMMAND, "run") == ours
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {WORK!r}])"
    assert python(child, *COMMAND, "run") == ours


def test_accelerate_says_what_it_took_and_left(tmp_path):
    (tmp_path / "blas.c").write_text("void dgemm_(void) {} void sgemm_(void) { dgemm_(); }")
    other = tmp_path / "libother.so"
    subprocess.run(["cc", "-shared", "-fPIC", tmp_path / "blas.c", "-o", other], check=True)
    program = f"""import ctypes, json, ridgeblas
first = ridgeblas.accelerate()
import scipy.linalg
ctypes.CDLL({str(other)!r})
second = ridgeblas.accelerate()
print(json.dumps([first.taken, second.taken, second.left, repr(second)]))"""
    first, second, left, text = json.loads(python(program))
    assert [len(first), len(second)] == [1, 2]
    for path, names in second.items():
        assert "openblas" in Path(path).name and {"dgemm", "dgesv", "dgesdd"} <= set(names)
    assert left[str(other)] == {"the width of its integers cannot be found": ["dgemm"]}
    assert "left dgemm with libother.so: the width" in text


def test_errors_stay_exceptions(on_ours):
    program = """import numpy as np
nan = np.full((3, 3), np.nan)
calls = ("lstsq", nan, nan), ("svd", nan), ("cholesky", -np.eye(3)), ("inv", 0 * np.eye(3))
for name, *arguments in calls:
    try:
        getattr(np.linalg, name)(*arguments)
    except np.linalg.LinAlgError:
        print(name)"""
    assert on_ours(program).split() == ["lstsq", "svd", "cholesky", "inv"]


@pytest.mark.parametrize("imports", ["numpy, threadpoolctl", "threadpoolctl, numpy"])
def test_threadpoolctl_lists_and_limits_us(on_ours, imports):
    program = f"""import {imports}, ctypes, threading
count = ctypes.CDLL("libridgeblas.so.1").ridgeblas_get_num_threads
(ours,) = [each for each in threadpoolctl.threadpool_info() if each["internal_api"] == "ridgeblas"]
print(ours["version"], ours["num_threads"])
with threadpoolctl.threadpool_limits(1, user_api="blas"):
    with threadpoolctl.threadpool_limits(3):
        print(count())
    print(count())
print(count())

started, may_end = threading.Event(), threading.Event()
def overlap():
    with threadpoolctl.threadpool_limits(1):
        started.set(), may_end.wait()
other = threading.Thread(target=overlap)
with threadpoolctl.threadpool_limits(1):
    other.start(), started.wait()
print(count())
may_end.set(), other.join()
print(count())"""
    assert on_ours(program).split() == [ridgeblas.__version__, *"2 3 1 2 1 2".split()]


def test_a_list_of_libraries_from_before_has_us_too():
    program = """import numpy, threadpoolctl
kept = threadpoolctl.ThreadpoolController()
import ridgeblas; ridgeblas.accelerate()
with kept.limit(limits=1, user_api="blas"):
    print(ridgeblas.get_num_threads())
print(ridgeblas.get_num_threads())"""
    assert python(program).split() == ["1", "2"]


def test_numpy_may_be_imported_by_another_thread(on_ours):
    program = """import threading
def work():
    import numpy, threadpoolctl
    print(*(each["internal_api"] for each in threadpoolctl.threadpool_info()))
other = threading.Thread(target=work)
other.start(), other.join()"""
    assert "ridgeblas" in on_ours(program).split()
