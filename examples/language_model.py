"""Converts a model from the Hugging Face hub, and compares it with stock PyTorch in the same run.

pip install . torch transformers && python examples/language_model.py
"""

import argparse
import copy
import itertools
import statistics
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import ridgeblas.torch
import torch
import transformers

PROMPT, STEPS, WINDOW = 128, 16, 256


def show_progress(done: int, total: int) -> None:
    print(f"\rconverting layer {done} of {total}", end="\n" * (done == total), file=sys.stderr)


def with_q4_0(model: Any) -> Any:
    """For its perplexity alone: the weights are rounded by llama.cpp's own package."""
    import gguf

    kind = gguf.GGMLQuantizationType.Q4_0
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            blocks = gguf.quants.quantize(layer.weight.detach().numpy(), kind)
            layer.weight = torch.nn.Parameter(torch.from_numpy(gguf.dequantize(blocks, kind)))
    return model


def seconds(model: Any, prompt: Any) -> list[float]:
    """For the prompt, and for the median token that the model generates after it."""
    times = [time.perf_counter()]
    if not model.can_generate():
        model(prompt)
        return [time.perf_counter() - times[0]]
    hook = model.register_forward_hook(lambda *_: times.append(time.perf_counter()))
    steps = {"min_new_tokens": STEPS + 1, "max_new_tokens": STEPS + 1, "do_sample": False}
    model.generate(prompt, attention_mask=torch.ones_like(prompt), pad_token_id=0, **steps)
    hook.remove()
    first, *others = (end - start for start, end in itertools.pairwise(times))
    return [first, statistics.median(others)]


def quality(model: Any, stock: Any, windows: Any) -> str:
    if model.can_generate():
        losses = torch.stack([model(each, labels=each).loss for each in windows.split(1)])
        return f"perplexity {losses.mean().exp():.3f}"
    embeddings = (each.base_model(windows)[0].mean(1) for each in (model, stock))
    return f"least cosine to the stock embedding {torch.cosine_similarity(*embeddings).min():.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument(
        "--weights",
        nargs="+",
        default=["none", "int8", "int4"],
        type=str.lower,
        choices=["none", "bfloat16", "int8", "int4"],
    )
    parser.add_argument("--text", type=Path, help="to judge quality on; by default Python's manual")
    parser.add_argument("--windows", type=int, default=16, help=f"of {WINDOW} tokens of the text")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--q4-0", action="store_true", help="also judge ggml's Q4_0; needs gguf")
    options = parser.parse_args()
    if min(options.windows, options.rounds) < 1:
        parser.error("--windows and --rounds must be at least 1")

    text = options.text.read_text("utf-8-sig") if options.text else "".join(topics.values())
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    tokens = tokenizer(text, return_tensors="pt", verbose=False).input_ids[0]
    if len(tokens) < WINDOW:
        parser.error(f"the text has {len(tokens)} tokens; expected at least {WINDOW}")
    windows = tokens.unfold(0, WINDOW, max(len(tokens) // options.windows, WINDOW))[
        : options.windows
    ]
    kind = transformers.AutoConfig.from_pretrained(options.model).architectures[0]
    stock = getattr(transformers, kind).from_pretrained(options.model, dtype=torch.float32).eval()

    models = {"stock": stock}
    for name in options.weights:
        weights = None if name == "none" else name
        models[name] = ridgeblas.torch.convert(
            copy.deepcopy(stock), weights, progress=show_progress
        )

    print(
        f"{options.model} on {torch.get_num_threads()} threads; the best of {options.rounds} turns"
    )
    with torch.inference_mode():
        prompt = windows[:1, :PROMPT]
        turns = [[seconds(each, prompt) for each in models.values()] for _ in range(options.rounds)]
        best = torch.tensor(turns).amin(0)
        for (name, model), times in zip(models.items(), best, strict=True):
            figures = zip(("prompt", "token"), times, best[0] / times, strict=False)
            speed = "".join(
                f"{what} {1e3 * t:6.1f} ms, {gain:.2f}x   " for what, t, gain in figures
            )
            print(f"{name:9}{speed}{quality(model, stock, windows)}", flush=True)
        if options.q4_0:
            print(f"Q4_0     {quality(with_q4_0(copy.deepcopy(stock)), stock, windows)}")


if __name__ == "__main__":
    main()
