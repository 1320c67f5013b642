import pytest

from tests.memory.household import Household


@pytest.fixture
async def home(tmp_path):
    async with Household(tmp_path) as running:
        yield running
