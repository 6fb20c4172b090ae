"""Finds the libraries that pip's packages bring, to be timed beside ours."""

from collections.abc import Iterable
from pathlib import Path

# SciPy's OpenBLAS is NumPy's again, so it only stands in for that.
CPU_PEERS = {
    "openblas": ("numpy.libs/lib*openblas*.so", "scipy.libs/lib*openblas*.so"),
    "torch": ("torch/lib/libtorch_cpu.so",),
}


def matching(sites: Iterable[str], pattern: str) -> list[Path]:
    """In the order in which Python would import them."""
    return [file for site in sites for file in sorted(Path(site).glob(pattern))]


def cublas_files(sites: list[str]) -> list[Path]:
    """The newest first."""
    found = matching(sites, "nvidia/*/lib/libcublas.so.*")
    return sorted(found, key=lambda file: file.name, reverse=True)


def cpu_peers(sites: list[str]) -> dict[str, Path]:
    found = {
        name: [file for pattern in patterns for file in matching(sites, pattern)]
        for name, patterns in CPU_PEERS.items()
    }
    return {name: files[0] for name, files in found.items() if files}
