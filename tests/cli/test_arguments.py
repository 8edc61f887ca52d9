"""Option values as people type them."""

import os
import sys
from types import SimpleNamespace

import click
import pytest

from identity_search.cli import arguments
from identity_search.cli import main as entry


@pytest.mark.parametrize(
    ("texts", "wanted"),
    [
        (["w=1000", "A=2000000"], {"w": 1000, "A": 2_000_000}),
        (["w = 0, A = 2e6"], {"w": 0, "A": 2_000_000}),
        (["A=2,000,000,n=1_000,d=1.5e3"], {"A": 2_000_000, "n": 1000, "d": 1500}),
    ],
)
def test_sizes(texts, wanted):
    assert arguments.sizes(None, None, texts) == wanted


@pytest.mark.parametrize("text", ["n=1,5", "n=-3", "n=", "=3", "n=1e999", "n=" + "9" * 50])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(click.BadParameter, match="NAME=NUMBER"):
        arguments.sizes(None, None, [text])


@pytest.mark.parametrize(("text", "wanted"), [("8", 8e9), ("500 MB", 5e8), ("1.5g", 1.5e9), ("2GiB", 2**31)])
def test_memory(text, wanted):
    assert arguments.memory(None, None, text) == wanted


def test_a_declaration_is_no_file_pattern_on_windows(tmp_path, monkeypatch, capsys):
    (tmp_path / "xn").touch()  # which x[n] matches
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["identity-search", "find", "sum(x)", "-i", "x[n]"])
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(entry, "heed_interrupts", lambda: None)
    entry.main(standalone_mode=False)
    assert "x[n]" in capsys.readouterr().out
