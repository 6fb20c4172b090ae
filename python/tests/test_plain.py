"""Whatever means more than its numbers is refused, wherever it is passed, and nothing else is."""

import array
import collections
import enum
import fractions
import re
import sys
import types

import numpy as np
import pytest
import ridgeblas as rb

X = np.ones(2)


def assert_refused(make, cause, error=TypeError):
    """`make` turns an array of any shape into the kind that is being tried."""
    kept = np.array([1.0, 2.0])
    for name, call in [
        ("axpy: x", lambda: rb.axpy(make(X), X, out=kept)),
        ("axpy: y", lambda: rb.axpy(X, make(X), out=kept)),
        ("axpy: out", lambda: rb.axpy(X, X, out=make(kept))),
        ("axpy: alpha", lambda: rb.axpy(X, X, alpha=make(np.array(2.0)), out=kept)),
        ("matmul: bias", lambda: rb.matmul(X, np.eye(2), bias=make(X), out=kept)),
        ("swap: y", lambda: rb.swap(kept, make(X.copy()))),
        ("rotm: param", lambda: rb.rotm(kept, X.copy(), make(-np.ones(5)))),
        ("gemv: a", lambda: rb.gemv([X, make(X)], X, out=kept)),
        ("copy: x", lambda: rb.copy(([[1.0], collections.deque([make(np.array(2.0))])],))),
    ]:
        with pytest.raises(error, match=f"{name} cannot be used: .*{re.escape(cause)}"):
            call()
        assert kept.tolist() == [1, 2]


def test_masked_arrays():
    assert_refused(lambda values: np.ma.array(values, mask=True), "masked array")
    assert_refused(np.ma.array, "masked array")
    with pytest.raises(TypeError, match="alpha cannot be used: it is a masked array"):
        rb.scal(X, np.ma.masked)

    class Holder:
        def __array__(self, dtype=None, copy=None):
            return np.ma.array([1, 99], mask=[False, True])

    with pytest.raises(TypeError, match="masked array"):
        rb.asum(Holder())


@pytest.mark.parametrize(
    "method", ["__array_ufunc__", "__array_function__", "__add__", "__rmul__", "__imatmul__"]
)
@pytest.mark.parametrize("definition", [lambda *arguments, **options: NotImplemented, None])
def test_subclasses_that_redefine_arithmetic(method, definition):
    mixin = type("Mixin", (), {method: definition})
    length = type("Length", (type("Quantity", (mixin, np.ndarray), {}),), {})
    assert_refused(lambda values: values.view(length), f"Length redefines arithmetic ({method})")


@pytest.mark.parametrize("base", [float, int, complex, np.float32, np.float64])
def test_numbers_that_redefine_arithmetic(base):
    percent = type("Percent", (base,), {"__mul__": lambda self, other: base(self) * other / 100})
    for call in (lambda: rb.scal(X, percent(5)), lambda: rb.asum([percent(5)])):
        with pytest.raises(TypeError, match="Percent redefines arithmetic"):
            call()


def test_a_duration_is_not_a_factor():
    with pytest.raises(TypeError, match="alpha cannot be used: .*units"):
        rb.scal(X, np.timedelta64(2, "ns"))


class Wrapper:
    """As xarray's arrays, it has operators, and offers its labels as attributes."""

    __array_ufunc__ = None

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values)

    def __float__(self):
        return float(np.asarray(self.values))

    def __getattr__(self, name):
        if name != "units":
            raise AttributeError(name)
        return "a label"

    data = property(lambda self: self.values)


class Quantity(Wrapper):
    units = "km"


def test_other_libraries_arrays_with_units():
    assert_refused(Quantity, "Quantity has units")
    assert_refused(lambda values: Wrapper(Quantity(values)), "Quantity has units")
    assert_refused(lambda values: Wrapper(np.ma.array(values)), "masked array")


@pytest.mark.parametrize(
    "module, unit",
    [
        ("pint", lambda pint: pint.UnitRegistry().km),
        ("astropy.units", lambda units: units.km),
        ("unyt", lambda unyt: unyt.km),
    ],
)
def test_real_libraries_of_units(module, unit):
    kilometre = unit(pytest.importorskip(module))
    assert_refused(lambda values: values * kilometre, "units")


def test_harmless_subclasses_and_wrappers(tmp_path):
    class Labelled(np.ndarray):
        units = "only a label"

        def __array_finalize__(self, source):
            self.label = getattr(source, "label", None)

    def mapped(values):
        result = np.memmap(tmp_path / str(len(list(tmp_path.iterdir()))), "f8", "w+", 0, (2, 2))
        result[...] = values
        return result

    a = np.array([[1.0, 2.0], [3.0, 4.0]])
    for make in (mapped, *(lambda v, k=k: v.view(k) for k in (Labelled, np.recarray, np.matrix))):
        out = make(np.zeros((2, 2)))
        assert rb.gemm(make(a), make(a), out=out) is out and out.tolist() == [[7, 10], [15, 22]]
    assert rb.gemv(Wrapper(a), [np.float16(1), True], alpha=Wrapper(2)).tolist() == [6, 14]
    assert rb.gemv([array.array("d", [1, 2]), range(2)], X).tolist() == [3, 1]
    two = enum.IntEnum("Count", {"two": 2}).two
    for alpha in (two, type("Bare", (float,), {})(2), fractions.Fraction(2), np.array(2.0)):
        assert rb.scal(X, alpha).tolist() == [2, 2]


def test_a_list_that_holds_itself():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="x cannot be used"):
        rb.copy(endless)


class Tensor:
    """A stand-in for what the package uses of PyTorch. test_torch.py has the real one."""

    layout, tangent = "strided", None
    requires_grad = is_nested = is_meta = is_wrapped = False

    def __init__(self, values, **attributes):
        self.values, self.dtype, self.bytes = values, values.dtype, values.nbytes
        vars(self).update(attributes)

    def __torch_function__(self): ...
    def __torch_dispatch__(self): ...

    def __float__(self):
        return float(self.values)

    def new_empty(self, shape, dtype=None):
        return Tensor(np.empty(shape, dtype))

    def untyped_storage(self):
        return types.SimpleNamespace(nbytes=lambda: self.bytes)

    def numel(self):
        return self.values.size

    def element_size(self):
        return self.values.itemsize

    def is_contiguous(self):
        return True

    def storage_offset(self):
        return 0

    def is_conj(self):
        return False

    is_neg = is_conj


@pytest.fixture
def torch(monkeypatch):
    space = types.SimpleNamespace
    torch = space(Tensor=Tensor, strided="strided", float64="f8", dtype=np.dtype)
    torch.is_tracing, torch.modes, torch.early_modes = False, [], []
    torch.is_grad_enabled = lambda: True
    torch.to_dlpack = lambda tensor: tensor.values.__dlpack__()
    torch.autograd = space(
        graph=space(increment_version=lambda tensor: None),
        forward_ad=space(_current_level=0, unpack_dual=lambda tensor: tensor),
    )
    torch.jit = space(is_tracing=lambda: torch.is_tracing)
    torch._ops = space(_len_torch_dispatch_stack_pre_dispatch=lambda: len(torch.early_modes))
    torch._C = space(
        DispatchKey=space(PreDispatch=None),
        _dispatch_tls_is_dispatch_key_included=lambda key: bool(torch.early_modes),
        _len_torch_dispatch_stack=lambda: len(torch.modes),
        _get_dispatch_stack_at=lambda index: torch.modes[index],
        _are_functorch_transforms_active=lambda: False,
        _functorch=space(is_functorch_wrapped_tensor=lambda tensor: tensor.is_wrapped),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)
    return torch


def test_plain_tensors(torch):
    def _disabled_torch_function_impl(): ...

    parameter = type("Parameter", (Tensor,), {"__torch_function__": _disabled_torch_function_impl})
    torch.modes.append("one that only watches")
    for kind in (Tensor, parameter, type("Bare", (Tensor,), {})):
        assert rb.axpy(kind(X), X, alpha=kind(np.array(2.0))).values.tolist() == [3, 3]


@pytest.mark.parametrize("method", ["__torch_function__", "__torch_dispatch__", "__add__"])
def test_tensors_that_redefine_arithmetic(torch, method):
    assert_refused(type("Length", (Tensor,), {method: lambda: None}), f"arithmetic ({method})")


@pytest.mark.parametrize(
    "attributes, cause, error",
    [
        ({"tangent": X}, "forward-mode tangent", ValueError),
        ({"requires_grad": True}, "requires grad", ValueError),
        ({"is_wrapped": True}, "torch.func", ValueError),
        ({"is_meta": True}, "meta device", ValueError),
        ({"bytes": 4}, "no memory", ValueError),
        ({"layout": "sparse"}, "not strided", TypeError),
    ],
)
def test_tensors_that_are_more_or_less_than_their_memory(torch, attributes, cause, error):
    assert_refused(lambda values: Tensor(values, **attributes), cause, error)


@pytest.mark.parametrize(
    "state",
    [
        {"is_tracing": True},
        {"modes": ["one that only watches", types.SimpleNamespace(_mode_key="proxy")]},
        {"early_modes": ["proxy"]},
    ],
)
def test_tensors_while_pytorch_traces(torch, state):
    vars(torch).update(state)
    assert_refused(Tensor, "PyTorch is tracing", ValueError)
    assert rb.dot(X, X) == 2
