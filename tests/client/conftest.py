import pytest

from ginitree_service.client import Client
from tests.data import EXAMPLES
from tests.service.conftest import api, endless, name, noise  # noqa: F401


@pytest.fixture(autouse=True)
def _only_the_test_server(api, monkeypatch):  # noqa: F811
    monkeypatch.setenv("GINITREE_URL", str(api.base_url))
    monkeypatch.delenv("GINITREE_API_KEY", raising=False)


@pytest.fixture(scope="session")
def client(api):  # noqa: F811
    with Client(str(api.base_url)) as opened:
        yield opened


@pytest.fixture(scope="session")
def penguins(client):
    return client.train(EXAMPLES / "penguins.csv", "species", name="penguins")
