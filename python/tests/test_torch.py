"""PyTorch's tensors, on the CPU and on a GPU if there is one. CTest leaves this out, because
PyTorch is too large to install for every change."""

import subprocess
import sys

import numpy as np
import pytest
import ridgeblas as rb

torch = pytest.importorskip("torch")
proxy_tensor = pytest.importorskip("torch.fx.experimental.proxy_tensor")

DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available()
NARROW = [torch.float32, torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2]


def integers(*shape, device="cpu"):
    return torch.randint(-3, 4, shape, generator=torch.manual_seed(sum(shape))).to(device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", NARROW)
def test_a_linear_layer(device, dtype):
    x, w, b = (integers(*shape, device=device).float() for shape in [(2, 5, 33), (7, 33), (7,)])
    options = {"bias": b.to(dtype), "activation": "relu", "out_dtype": torch.bfloat16}
    result = rb.matmul(x.to(dtype), w.to(dtype).T, **options)
    assert result.dtype == torch.bfloat16 and result.device == x.device
    assert torch.equal(result, torch.relu(x @ w.T + b).bfloat16())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.int32, torch.uint8, torch.bool, torch.bfloat16])
def test_operands_that_need_a_copy(device, dtype):
    a, b = integers(8, 8, device=device).to(dtype)[::2, ::2], integers(3, 4, device=device).T
    assert torch.equal(rb.gemm(a, b), a.double() @ b.double())
    assert torch.equal(rb.syrk(b), torch.triu(b.double() @ b.double().T))
    assert rb.gemm(a[:, :0], b[:0]).tolist() == [[0] * 3] * 4


@pytest.mark.parametrize("device", DEVICES)
def test_conjugated_views_and_reductions(device):
    z = torch.complex(*integers(2, 6, device=device).float())
    assert rb.dot(z.conj(), z) == torch.vdot(z, z)
    assert torch.equal(rb.copy(z.conj().imag), -z.imag)
    assert rb.iamax(z.real).dtype == torch.int64
    with pytest.raises(ValueError, match="out cannot be used: it is a conjugated"):
        rb.copy(z.clone(), out=z.conj())


@pytest.mark.parametrize("dtype", NARROW)
def test_copy_and_convert_are_clone_and_to(dtype):
    x = torch.randn(2, 3, 5, generator=torch.manual_seed(0))
    for result in (rb.convert(x, dtype), rb.convert(x.double(), dtype), rb.copy(x.to(dtype))):
        assert result.dtype == dtype and torch.equal(result.float(), x.to(dtype).float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["relu", "gelu", "sigmoid", "silu"])
def test_activations_have_pytorchs_names(name, dtype):
    x = integers(4, 4).to(dtype) / 4
    expected = getattr(torch.nn.functional, name)(x @ x)
    torch.testing.assert_close(rb.matmul(x, x, activation=name), expected)


def test_numpy_and_pytorch_together_give_a_tensor():
    assert torch.equal(rb.gemv(np.ones((1, 2), "f4"), torch.ones(2)), torch.tensor([2.0]))


def test_autograd_is_never_silently_wrong():
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    with pytest.raises(ValueError, match="requires grad"):
        rb.dot(w, x)
    with pytest.raises(ValueError, match="alpha cannot be used: it requires grad"):
        rb.scal(x, w[0])
    with pytest.raises(ValueError, match="s cannot be used: it requires grad"):
        rb.rot(x, x.clone(), 0, w[0])
    with torch.no_grad():
        assert rb.dot(w, rb.scal(x, w[0])) == 3
    loss = (w * x).sum()
    rb.scal(x, 2, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.filterwarnings("ignore")
def test_a_tensor_without_strided_memory_is_refused():
    ones = torch.ones(3)
    for tensor, cause in [
        (torch.ones(3, device="meta"), "meta device"),
        (ones.to_sparse(), "not strided"),
        (ones.to_mkldnn(), "not strided"),
        (torch.nested.nested_tensor([ones]), "not strided"),
        (torch._efficientzerotensor(3), "no memory"),
        (torch._subclasses.FakeTensorMode().from_tensor(ones), "FakeTensor redefines"),
    ]:
        with pytest.raises((ValueError, TypeError), match=f"nrm2: x .*{cause}"):
            rb.nrm2(tensor)


@pytest.mark.parametrize("size", [0, 20])
def test_a_storage_that_was_shrunk_is_refused(size):
    whole = torch.ones(6)
    views = whole, whole[3:], whole[1::2]
    whole.untyped_storage().resize_(size)  # As sharded training does between uses of a parameter.
    for index in range(len(views)):  # Printing one of them would crash.
        with pytest.raises(ValueError, match="x cannot be used: it has no memory"):
            rb.nrm2(views[index])


def test_subclasses():
    class Bare(torch.Tensor):
        pass

    class Length(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *arguments, **options):
            return super().__torch_function__(*arguments, **options)

    x = torch.ones(2)
    for harmless in (x.as_subclass(Bare), torch.nn.Parameter(x, requires_grad=False)):
        assert rb.axpy(harmless, x, alpha=harmless[0]).tolist() == [2, 2]
    with pytest.raises(TypeError, match="Length redefines arithmetic"):
        rb.axpy(x.as_subclass(Length), x)
    with pytest.warns(UserWarning), pytest.raises(TypeError, match="MaskedTensor redefines"):
        rb.asum(torch.masked.masked_tensor(x, torch.tensor([True, False])))


@pytest.mark.parametrize("device", DEVICES)
def test_saturation(device):
    x, largest = torch.tensor([[3e38, -3e38, 1]], device=device), torch.finfo(torch.float32).max
    assert rb.add(x, alpha=2, saturate=True).tolist() == [[largest, -largest, 2]]
    assert rb.add(x, alpha=2j, saturate=True).imag.tolist() == [[largest, -largest, 2]]


@pytest.mark.filterwarnings("ignore")
def test_a_tangent_is_never_lost():
    forward, x = torch.autograd.forward_ad, torch.ones(3)
    with forward.dual_level(), torch.no_grad():
        dual = forward.make_dual(x.clone(), x)
        for call in (
            lambda: rb.scal(dual, 2),
            lambda: rb.scal(x, dual[0]),
            lambda: rb.scal(x[1:], 2, out=dual[1:]),
            lambda: rb.gemv([dual], x),
        ):
            with pytest.raises(ValueError, match="forward-mode tangent"):
                call()
        assert rb.dot(x, dual.detach()) == 3


def as_module(function):
    return type("Module", (torch.nn.Module,), {"forward": lambda self, x: function(x)})()


TRACERS = {
    "make_fx": lambda f, x: proxy_tensor.make_fx(f)(x),
    "make_fx, early": lambda f, x: proxy_tensor.make_fx(f, pre_dispatch=True)(x),
    "make_fx, fake": lambda f, x: proxy_tensor.make_fx(f, tracing_mode="fake")(x),
    "export": lambda f, x: torch.export.export(as_module(f), (x,), strict=False).module(),
}
if hasattr(torch.jit, "trace"):  # Recent versions have dropped it.
    TRACERS["jit.trace"] = lambda f, x: torch.jit.trace(f, x, check_trace=False)
USES = {
    "operand": lambda x: rb.scal(x, 2),
    "out": lambda x: rb.scal([1, 2, 3], 2, out=x.clone()),
    "factor": lambda x: torch.from_numpy(rb.scal([1, 2, 3], x[0])),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("tracer", TRACERS)
def test_tracing_is_refused(tracer, use):
    with pytest.raises(ValueError, match="PyTorch is tracing"):
        TRACERS[tracer](USES[use], torch.ones(3))


def test_symbolic_tracing_is_refused():
    with pytest.raises(TypeError, match="Proxy only stands in for a tensor"):
        torch.fx.symbolic_trace(USES["operand"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_custom_op_can_be_traced(tracer):
    name, schema = f"test::twice_{list(TRACERS).index(tracer)}", "(Tensor x) -> Tensor"
    twice = torch.library.custom_op(name, USES["operand"], mutates_args=(), schema=schema)
    twice.register_fake(torch.empty_like)
    traced = TRACERS[tracer](lambda x: twice(x), torch.ones(3))
    assert traced(torch.arange(3.0)).tolist() == [0, 2, 4]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("use", USES)
def test_compile_runs_the_call_outside_its_graph(use):
    compiled = torch.compile(lambda x: USES[use](x + 1) + 1, backend="aot_eager")
    for x in (torch.ones(3), torch.arange(3.0)):
        assert torch.equal(compiled(x), USES[use](x + 1) + 1)


@pytest.mark.filterwarnings("ignore")
def test_compile_does_not_compile_the_package():
    """A back end may reuse the memory of a graph's outputs, so no result may be one."""
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(
        USES["operand"], backend=lambda graph, _: graphs.append(graph) or graph
    )
    assert compiled(torch.ones(3)).tolist() == [2, 2, 2] and not graphs


@pytest.mark.filterwarnings("ignore")
def test_transforms_are_refused():
    x, func = torch.ones(3), torch.func
    for call in (
        lambda: func.vmap(rb.asum)(torch.ones(2, 3)),
        lambda: func.grad(rb.asum)(x),
        lambda: func.grad(lambda y: y.sum() * rb.asum(x))(x),
        lambda: func.jvp(rb.asum, (x,), (x,)),
        lambda: func.functionalize(rb.asum)(x),
    ):
        with pytest.raises(ValueError, match="x cannot be used: it is under a torch.func"):
            call()


def test_modes_that_change_no_value_are_harmless():
    counter = pytest.importorskip("torch.utils.flop_counter").FlopCounterMode(display=False)
    x = torch.ones(3)
    for mode in (counter, torch.inference_mode(), torch.device("meta"), torch.autocast("cpu")):
        with mode:
            assert rb.scal(x, 2).tolist() == [2, 2, 2]


def test_it_can_be_imported_first():
    subprocess.run([sys.executable, "-c", "import ridgeblas, torch"], check=True)
