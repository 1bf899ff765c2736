"""A pytest plugin. Flask's tests use a private name of pytest's that has since changed."""

from _pytest import monkeypatch

monkeypatch.notset = monkeypatch.NOTSET
