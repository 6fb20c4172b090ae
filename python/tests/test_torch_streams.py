"""The Python package among PyTorch's streams and graphs. It needs a GPU."""

import pytest
import ridgeblas as rb

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("PyTorch has no GPU", allow_module_level=True)


def integers(*shape):
    return torch.randint(-3, 4, shape, generator=torch.manual_seed(sum(shape))).float()


def test_a_call_takes_its_turn_on_the_current_stream():
    a = integers(512, 512)
    with torch.cuda.stream(torch.cuda.Stream()):
        x, busy = a.cuda(), torch.ones(4096, 4096, device="cuda")
        rb.gemm(x, x)  # The first call on a stream allocates, which can wait.
        for _ in range(20):
            busy @ busy
        x *= 2
        assert torch.equal(rb.gemm(x, x).cpu(), 4 * a @ a)


def test_a_graph_can_capture_the_first_call_on_its_stream():
    a, x = integers(300, 5000), integers(5000)
    on_gpu, graph = (a.cuda(), x.cuda()), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = rb.gemv(*on_gpu)
    for factor in 1, 2:
        on_gpu[1].copy_(factor * x)
        graph.replay()
        assert torch.equal(y.cpu(), factor * a @ x)


def test_pinned_tensors_are_the_cpus():
    a = integers(9, 9).pin_memory()
    assert torch.equal(rb.gemm(a, a), a @ a)
