import pytest


@pytest.fixture
def oracle(tmp_path, monkeypatch):
    """The file in which the oracle counts its questions."""
    monkeypatch.setenv("ORACLE", str(tmp_path / "oracle"))
    return tmp_path / "oracle"
