import pytest

from harness import answer


@pytest.fixture
def collector(make_api):
    mock = make_api()
    mock.always(answer(json={}))
    return mock


@pytest.fixture
def traces(collector):
    return {"url": collector.url}
