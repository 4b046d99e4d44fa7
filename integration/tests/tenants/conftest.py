import pytest

from .shops import Accounts


@pytest.fixture
def folder(tmp_path):
    """A store, for what does not depend on its kind."""
    return str(tmp_path / "store")


@pytest.fixture
def accounts(issuer, api):
    return Accounts(issuer, api)
