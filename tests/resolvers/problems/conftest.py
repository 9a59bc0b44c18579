import pytest

from tests.support.problems import Mirror


@pytest.fixture
async def prod(api, backend):
    return await Mirror.of(api, backend)
