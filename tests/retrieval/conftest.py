from types import SimpleNamespace

import pytest

from hydrant.backends.embedded.blobs import FileBlobs
from hydrant.backends.embedded.database import Database
from hydrant.backends.embedded.table import SqliteTable
from hydrant.retrieval import embedding


@pytest.fixture
def side(tmp_path):
    database = Database(tmp_path / "hydrant.db")
    yield SimpleNamespace(table=SqliteTable(database), blobs=FileBlobs(tmp_path / "blobs"))
    database.close()


@pytest.fixture(autouse=True)
def no_earlier_outage(monkeypatch):
    monkeypatch.setattr(embedding, "_resting", {})
    monkeypatch.setattr(embedding, "_nudged", {})
