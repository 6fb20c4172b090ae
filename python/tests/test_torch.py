"""PyTorch's tensors, on the CPU and on a GPU if there is one. CTest leaves this out, because
PyTorch is too large to install for every change."""

import subprocess
import sys

import numpy as np
import pytest
import ridgeblas as rb
import torch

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


def test_a_tensor_without_memory_is_refused():
    for tensor in (torch.ones(3, device="meta"), torch.ones(3).to_sparse()):
        with pytest.raises((ValueError, TypeError, BufferError, RuntimeError)):
            rb.nrm2(tensor)
    freed = torch.ones(3)
    freed.untyped_storage().resize_(0)  # As sharded training does between uses of a parameter.
    with pytest.raises(ValueError, match="x has no memory"):
        rb.nrm2(freed)


def test_it_can_be_imported_first():
    subprocess.run([sys.executable, "-c", "import ridgeblas, torch"], check=True)
