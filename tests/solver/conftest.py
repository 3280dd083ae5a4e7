import pytest


@pytest.fixture
def spy(monkeypatch):
    """`spy(owner, name)` gives the list to which each later call of that function adds its arguments."""

    def watch(owner, name):
        calls, original = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kw: calls.append(args) or original(*args, **kw))
        return calls

    return watch
