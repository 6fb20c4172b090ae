import pytest
from library import LETTERS


@pytest.fixture(params=LETTERS)
def dtype(request):
    return LETTERS[request.param]
