"""Runs the manual's Python, its C++ and its `ridgeblas` commands. Commands that install, build or
need a GPU or another library are only parsed here; scripts/check-install runs their like."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD_DIR"])
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = r"^```(\w*)\n(.*?)^```$"


def blocks(page, language):
    found = re.findall(FENCED, page.read_text(), re.M | re.S)
    return [text for named, text in found if named == language]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python(page):
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


def test_cpp(tmp_path):
    """A page's examples make one function, in which each sees the names of those before it."""
    calls = re.findall(r"^\|[^`]+\| `(\w+\(ctx, .*)` \|$", (ROOT / "docs/cpp.md").read_text(), re.M)
    assert len(calls) > 20
    source = '#include "prelude.h"\nnamespace example {\nvoid all() {\n' + ";\n".join(calls) + ";\n"
    for page in PAGES:
        examples = [re.sub(r"#include.*", "", text) for text in blocks(page, "cpp")]
        source += f'#line 1 "{page.name}"\n' + "".join("{" + text for text in examples)
        source += "}" * len(examples) + "\n"
    (tmp_path / "main.cpp").write_text(source + "}}\nint main() { example::all(); }\n")
    flags = [f"-I{ROOT / name}" for name in ("include", "src", "tests", "tests/docs")]
    # The emulator's directory goes first on the run path, since the real library has the same name.
    for library in (BUILD / "lib/emulated/libridgeblas_cuda.so", BUILD / "lib/libridgeblas.so"):
        flags += [library, f"-Wl,-rpath,{library.parent}"]
    run(os.environ["CXX"], "-std=c++20", "main.cpp", *flags, cwd=tmp_path)
    run(tmp_path / "a.out")


@pages_with("sh")
def test_commands(page, tmp_path):
    script = "".join(blocks(page, "sh"))
    run("bash", "-n", input=script)
    for path in re.findall(r"\bscripts/[\w.-]+", script):
        assert (ROOT / path).exists(), path
    for line in re.findall(r"^(?:\S*/)?ridgeblas (.*)", script.replace("\\\n", " "), re.M):
        if any(part in line for part in ("cuda", "--peer", "$")):
            continue
        words = shlex.split(line.split(" > ")[0], comments=True)
        if words[0] == "bench":  # Checked, but not timed.
            words = shlex.split(re.sub(r"--rounds \d+", "", shlex.join(words)))
            words += ["--rounds", "0", "--no-search"]
        (tmp_path / "program.py").write_text("import numpy\n")
        run(BUILD / "bin/ridgeblas", *words, cwd=tmp_path)


def test_charts_are_drawn_from_what_bench_prints(tmp_path):
    cases = "ssymm 8 ssymm 16 add FBB 8 add FBB 16".split()
    report = run(BUILD / "bin/ridgeblas", "bench", "--json", "--no-search", "--rounds", "1", *cases)
    run(sys.executable, ROOT / "scripts/charts", "--into", tmp_path, input=report)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["add.png", "ssymm.png"]
