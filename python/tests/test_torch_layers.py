"""ridgeblas.torch. It is skipped without PyTorch, and Conv1D without transformers."""

import copy
import gc
import io
import subprocess
import sys
from pathlib import Path

import pytest
import ridgeblas as rb

torch = pytest.importorskip("torch")
nn = torch.nn

# The error of a product, relative to its size: see test_quantize_loses_what_its_bits_imply.
ERRORS = {None: 1e-6, "bfloat16": 0.003, "int8": 0.01, "int4": 0.1}
SAMPLES = Path(__file__).with_name("checkpoints")


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(71, 96), nn.GELU(), nn.Linear(96, 10, bias=False))


def inputs(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def error(found, wanted):
    return ((found - wanted).norm() / wanted.norm()).item()


@pytest.fixture(autouse=True)
def inference():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("weights", ERRORS)
def test_a_model_keeps_its_meaning_and_a_row_its_bits(weights):
    model, x, steps = network(), inputs(3, 50, 71), []
    wanted = model(x)
    assert rb.torch.convert(model, weights, progress=lambda *step: steps.append(step)) is model
    assert steps == [(1, 2), (2, 2)] and not any(type(each) is nn.Linear for each in model)
    assert error(model(x), wanted) < 2 * ERRORS[weights]
    layer = model[0]
    for some in ((1, 7), (slice(None), slice(None, None, 2))):
        assert error(layer(x[some]), layer(x)[some]) <= (ERRORS[None] if weights is None else 0)
    assert error(x @ layer.weight.float().T + layer.bias, layer(x)) < ERRORS["int8"]
    assert model(x[:0]).shape == (0, 50, 10)


@pytest.mark.parametrize("weights", ERRORS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_narrow_model_stays_narrow(weights, dtype):
    layer, x = network()[0].to(dtype), inputs(5, 71).to(dtype)
    wanted = x.float() @ layer.weight.float().T + layer.bias
    found = rb.torch.convert(layer, weights)(x)
    assert found.dtype == dtype and error(found, wanted) < ERRORS[weights] + ERRORS["bfloat16"]


@pytest.mark.parametrize("weights", ERRORS)
def test_conv1d(weights):
    layer, x = pytest.importorskip("transformers.pytorch_utils").Conv1D(40, 64), inputs(3, 64)
    wanted, saved = layer(x), layer.state_dict()
    layer = rb.torch.convert(layer, weights)
    assert type(layer).__module__ == "ridgeblas.torch" and error(layer(x), wanted) < ERRORS[weights]
    if weights is None:
        layer.load_state_dict(saved)


@pytest.mark.parametrize("weights", [None, "int4"])
def test_it_compiles_and_exports(weights):
    model, x = rb.torch.convert(network(), weights), inputs(4, 71)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    rows = torch.export.Dim("rows")
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=[{0: rows}]), file)
    file.seek(0)
    exported = torch.export.load(file).module()
    for each in (x, inputs(9, 71)):
        assert torch.equal(compiled(each), model(each)) and torch.equal(exported(each), model(each))
    with torch.enable_grad():
        assert torch.equal(compiled(x), model(x))


def test_tracers_and_profilers_see_the_operator():
    from torch.fx.experimental.proxy_tensor import make_fx

    layer, x = rb.torch.convert(nn.Linear(71, 5), "int4"), inputs(2, 71)
    for traced in (make_fx(layer)(x), torch.fx.symbolic_trace(layer)):
        assert torch.equal(traced(-x), layer(-x))
    with torch.profiler.profile() as profile:
        layer(x)
    assert "ridgeblas::linear" in [event.name for event in profile.events()]
    assert torch.equal(torch.vmap(layer)(x), layer(x))
    assert layer.to("meta")(x.to("meta")).shape == (2, 5)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="for inference"):
        rb.torch.convert(nn.Linear(71, 5))(torch.autograd.forward_ad.make_dual(x, x))


def test_inductor_compiles_it():
    model, x = rb.torch.convert(network()[:1], "int4"), inputs(2, 4, 71)
    assert torch.equal(torch.compile(model, fullgraph=True)(x), model(x))


@pytest.mark.parametrize("weights", ERRORS)
def test_a_checkpoint_loads_to_the_same_outputs(weights):
    model, other = (rb.torch.convert(network(seed), weights) for seed in (0, 1))
    x, file = inputs(4, 71), io.BytesIO()
    assert not torch.equal(other(x), model(x))
    torch.save(model.state_dict(), file)
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert torch.equal(other(x), model(x)) and torch.equal(copy.deepcopy(model)(x), model(x))
    torch.save(model, file := io.BytesIO())
    assert torch.equal(torch.load(io.BytesIO(file.getvalue()), weights_only=False)(x), model(x))


@pytest.mark.parametrize("weights, group", [("int4", 32), ("int8", None), ("bfloat16", None)])
def test_a_stored_checkpoint_still_loads(weights, group):
    sample = torch.load(SAMPLES / f"{weights}.pt")
    layer = rb.torch.convert(nn.Linear(71, 6), weights, group=group)
    layer.load_state_dict(sample["state"])
    assert torch.equal(layer(sample["input"]), sample["output"])
    assert torch.equal(layer.weight, sample["weight"])


def test_the_manuals_way_to_load_what_transformers_saved(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_embd=32, n_layer=1, n_head=1, vocab_size=50)
    model, other = (
        rb.torch.convert(transformers.GPT2LMHeadModel(config).eval(), "int4") for _ in "12"
    )
    model.save_pretrained(tmp_path)
    saved = pytest.importorskip("safetensors.torch").load_file(tmp_path / "model.safetensors")
    other.load_state_dict(saved, strict=False)
    assert torch.equal(*(each(torch.arange(9)[None]).logits for each in (model, other)))


def test_a_checkpoint_of_another_kind_is_refused():
    state = rb.torch.convert(network(), "int4").state_dict()
    for other in ({"weights": "int8"}, {"weights": "int4", "group": 64}, {}):
        with pytest.raises(RuntimeError, match="size mismatch|Missing key"):
            rb.torch.convert(network(), **other).load_state_dict(state)


def test_any_change_to_kept_weights_is_seen():
    model, x = network(), inputs(2, 71)
    stock = nn.Sequential(*model)
    rb.torch.convert(model)
    model(x)
    model[0].weight.data[40:50, 3] = 1
    assert error(model(x), stock(x)) < ERRORS[None]
    assert rb.torch.convert(model, "int8")[0].format == "int8"


@pytest.mark.parametrize("weights", ["bfloat16", "int8"])
def test_changed_codes_are_seen(weights):
    layer, x = rb.torch.convert(nn.Linear(71, 9, bias=False), weights), inputs(2, 71)
    with torch.inference_mode():
        assert layer(x)[:, 4].all()
        layer.codes[4] = 0
        assert not layer(x)[:, 4].any() and not layer.weight[4].any()
    layer.codes.data.zero_()
    assert not layer(x).any()
    with pytest.raises(AttributeError, match="before converting"):
        layer.weight = nn.Parameter(layer.weight)


@pytest.mark.parametrize("weights", [torch.bfloat16, "int4"])
def test_a_cast_changes_only_the_type_of_weight(weights):
    layer, x = rb.torch.convert(nn.Linear(71, 5, bias=False), weights), inputs(2, 71)
    first = layer(x)
    assert layer.weight.dtype == torch.float32
    for dtype in (torch.bfloat16, torch.float16, torch.float64, torch.float32):
        assert layer.to(dtype).weight.dtype == dtype and torch.equal(layer(x), first)


def test_the_packed_copy_goes_with_the_layer():
    gc.collect()
    before = len(rb._torch_operator._packed)
    model = rb.torch.convert(network(), "int8")
    assert len(rb._torch_operator._packed) == before + 2
    del model
    gc.collect()
    assert len(rb._torch_operator._packed) == before


def test_a_shared_layer_stays_shared():
    layer = nn.Linear(32, 32)
    model = rb.torch.convert(nn.Sequential(layer, layer), "int8")
    assert model[0] is model[1] is not layer


def test_what_cannot_be_taken_is_left_and_named():
    class Scaled(nn.Linear):
        pass

    hooked = nn.Linear(4, 4)
    hooked.register_forward_hook(lambda *_: None)
    layers = {"wide": nn.Linear(4, 4).double(), "own": Scaled(4, 4), "hooked": hooked}
    layers |= {"done": rb.torch.convert(nn.Linear(4, 4), "int4"), "masked": nn.Linear(4, 4)}
    layers["masked"].register_buffer("mask", torch.ones(4))
    layers |= {"meta": nn.Linear(4, 4, device="meta"), "attention": nn.MultiheadAttention(4, 1)}
    model = nn.ModuleDict({**layers, "plain": nn.Linear(4, 4)})
    with pytest.warns(UserWarning) as caught:
        rb.torch.convert(model, "int8")
    assert all(name in str(caught[0].message) and model[name] is layers[name] for name in layers)
    assert isinstance(model["plain"], rb.torch.QuantizedLinear)


@pytest.mark.parametrize("weights", [None, "int4"])
def test_training_is_refused(weights):
    model = rb.torch.convert(network(), weights)
    with torch.enable_grad(), pytest.raises(RuntimeError, match="cannot be trained through"):
        model(inputs(2, 71)).sum().backward()


def test_a_mistake_is_named_and_changes_nothing():
    model = network()
    for options, message in [({"weights": "int3"}, "weights is 'int3'"), ({"group": 48}, "is 48")]:
        with pytest.raises(ValueError, match=message):
            rb.torch.convert(model, **options)
    assert type(model[0]) is nn.Linear
    rb.torch.convert(model, " INT4 ")
    with pytest.raises(ValueError, match="expected a last axis of 71"):
        model(inputs(2, 70))
    with pytest.raises(TypeError, match="x has dtype torch.float64"):
        model(inputs(2, 71).double())


def test_it_runs_on_pytorchs_threads():
    program = """
import os, torch, ridgeblas
torch.set_num_threads(2)
layer = ridgeblas.torch.convert(torch.nn.Linear(1024, 1024), "int4")
torch.ones(1 << 20).exp(), layer(torch.ones(64, 1024))
print(*(open(f"/proc/self/task/{id}/comm").read() for id in os.listdir("/proc/self/task")))
"""
    assert "ridge" not in subprocess.check_output([sys.executable, "-c", program], text=True)
