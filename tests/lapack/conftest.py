import os

import pytest
import ridgeblas
from library import LETTERS


def pytest_configure():
    if os.environ.get("RIDGEBLAS_ISA", ridgeblas.info()["isa"]) != ridgeblas.info()["isa"]:
        pytest.exit("this CPU lacks the instruction set", 77)


@pytest.fixture(params=LETTERS)
def dtype(request):
    return LETTERS[request.param]
