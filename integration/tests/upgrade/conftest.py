import pytest

from harness.released import released_binary


@pytest.fixture
def make_released(make_postern):
    """Makes processes of the last release, not yet started."""
    def make():
        postern = make_postern()
        postern.binary = released_binary()
        return postern
    return make


@pytest.fixture
def released(make_released):
    return make_released()
