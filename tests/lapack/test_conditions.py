"""Bad arguments, wide integers, and hosts that give little."""

import itertools
import mmap
import os
import resource
import threading

import numpy as np
import pytest
from library import (
    BUILD,
    Lapack,
    adjoint_letter,
    assert_near,
    ours,
    positive_definite,
    random,
    stored,
    threads,
    workspace,
)


def calls(dtype, n, library=ours):
    """One of each routine that can fail, on operands of its own."""

    def a():
        return stored(positive_definite(dtype, n))

    def tail():
        return workspace(dtype, 2 * n), 2 * n

    pivots = (
        np.arange(n, dtype=library.integer)[::-1].clip(min=np.arange(n)).astype(library.integer) + 1
    )
    tau, op, rcond = random(dtype, n) / n, adjoint_letter(dtype), np.zeros(1, np.finfo(dtype).dtype)
    return [
        ("getrf", n, n, stored(random(dtype, n, n)), pivots.copy()),
        ("getrs", "T", n, n, a(), pivots, a()),
        ("gesv", n, n, a(), pivots.copy(), a()),
        ("getri", n, a(), pivots, *tail()),
        ("gecon", "1", n, a(), 1.0, rcond.copy(), workspace(dtype, 4 * n), np.zeros(2 * n)),
        ("pocon", "U", n, a(), 1.0, rcond.copy(), workspace(dtype, 4 * n), np.zeros(2 * n)),
        *((name, uplo, n, a()) for name in ("potrf", "potri", "lauum") for uplo in "UL"),
        *((name, "L", n, n, a(), a()) for name in ("potrs", "posv")),
        ("trtri", "U", "N", n, a()),
        ("trtrs", "L", "T", "N", n, n, a(), a()),
        *((name, n, n, a(), tau.copy(), *tail()) for name in ("geqrf", "gelqf")),
        *((name, n, n, n, a(), tau, *tail()) for name in ("orgqr", "orglq")),
        *(
            (name, side, op, n, n, n, a(), tau, a(), *tail())
            for name in ("ormqr", "ormlq")
            for side in "LR"
        ),
        ("gels", op, n, n, n, a(), a(), *tail()),
    ]


def matrices_in(call):
    return [x for x in call if isinstance(x, np.ndarray) and (x.ndim == 2 or len(x) == 1)]


def assert_same_results(got, wanted):
    for call, other in zip(got, wanted, strict=True):
        for x, y in zip(matrices_in(call), matrices_in(other), strict=True):
            assert_near(x, y, len(x))


def test_a_bad_argument_writes_nothing(dtype, capfd):
    for call, untouched in zip(calls(dtype, 3), calls(dtype, 3)):
        for place, argument in list(enumerate(call))[1:]:
            if isinstance(argument, np.ndarray):
                continue
            bad = "?" if isinstance(argument, str) else type(argument)(-2)
            position = place + sum(getattr(x, "ndim", 0) == 2 for x in call[:place])
            assert ours(*call[:place], bad, *call[place + 1 :]) == -position
            assert f"argument {position} of " in capfd.readouterr().err
            for x, y in zip(call, untouched):
                assert np.asarray(x).tobytes() == np.asarray(y).tobytes()


def test_options_may_be_small_letters_and_integers_wide(dtype):
    wide = Lapack(BUILD / "lib/ridgeblas/libridgeblas_lapack64.so", np.int64)
    got, wanted = calls(dtype, 40, wide), calls(dtype, 40)
    for call, other in zip(got, wanted):
        assert wide(*(x.lower() if isinstance(x, str) else x for x in call)) == ours(*other) == 0
    assert_same_results(got, wanted)


def in_a_child(work):
    if (child := os.fork()) == 0:
        try:
            work()
        except BaseException:
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def in_a_thread(work, stack_bytes=0):
    """A new thread has no working memory yet."""
    before, done = threading.stack_size(stack_bytes), []
    thread = threading.Thread(target=lambda: done.append(work()))
    thread.start(), thread.join(), threading.stack_size(before)
    assert done


@pytest.mark.parametrize("n", [30, 150])
def test_without_memory(dtype, n):
    got, wanted = calls(dtype, n), calls(dtype, n)
    assert not any(ours(*call) for call in wanted)

    def work():
        limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (1 << 20, limits[1]))
        with pytest.raises(OSError):
            mmap.mmap(-1, 4096)
        infos = [ours(*call) for call in got]
        resource.setrlimit(resource.RLIMIT_AS, limits)
        assert not any(infos)
        assert_same_results(got, wanted)

    in_a_child(lambda: in_a_thread(work))


def test_on_a_small_stack():
    for n, count in itertools.product([30, 420], [1, 3]):
        prepared = calls(np.complex128, n)
        with threads(count):
            in_a_child(lambda: in_a_thread(lambda: [ours(*call) for call in prepared], 128 << 10))  # noqa: B023


def test_small_problems_start_no_thread(dtype):
    def work():
        with threads(8):
            assert not any(ours(*call) for call in prepared)
        assert len(os.listdir("/proc/self/task")) == 1

    prepared = calls(dtype, 20)
    in_a_child(work)


def test_offsets_past_32_bits():
    n, step = 40, 1 << 27
    memory = mmap.mmap(
        -1, 4 * n * step, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000
    )  # No reserve.
    far = np.ndarray((step, n), np.float32, memory, order="F")
    for call, other in zip(calls(np.float32, n), calls(np.float32, n)):
        first = matrices_in(call)[0]
        far[:n] = first
        moved = [y for x in call for y in ([far[:, 0], step] if x is first else [x])]
        assert ours(*moved) == ours(*other) == 0
        first[...] = far[:n]
        assert_same_results([call], [other])
