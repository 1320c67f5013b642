import pytest

from tests.support.documents import Office


@pytest.fixture
def office(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Office(monkeypatch, capsys)
