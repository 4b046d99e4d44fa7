import pytest


@pytest.fixture
def replica(make_postern, shared_store):
    """Starts one more replica, with these settings."""
    return lambda **settings: make_postern().start(**{"store": shared_store, **settings})
