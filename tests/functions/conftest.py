import pytest

from tenfold.compile import build


@pytest.fixture(params=["FAST_RUN", "FAST_COMPILE"])
def mode(request):
    return request.param


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """A list that grows whenever a plan is made, starting from an empty cache."""
    made, make_plan = [], build.make_plan

    def counting(*arguments):
        made.append(make_plan(*arguments))
        return made[-1]

    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(build, "make_plan", counting)
    return made
