"""`python -m tenfold check`."""

import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
import scipy

from tenfold import check
from tenfold.check import trials
from tenfold.native.target import host


def test_a_sound_installation_passes_whatever_the_users_settings(tmp_path):
    folder = tmp_path / "кэш"
    settings = {"TENFOLD_CACHE_DIR": str(folder), "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [sys.executable, "-m", "tenfold", "check"],
        env=os.environ | settings | {"TENFOLD_FLOATX": "float32"},
        capture_output=True,
        encoding="cp1252",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    facts = f"numpy {np.__version__}", f"scipy {scipy.__version__}", host().cpu, "BLAS"
    assert all(fact in done.stdout for fact in (*facts, "TENFOLD_FLOATX=float32"))
    assert re.search(r"^Cache +\S.*\\u043a\\u044d\\u0448$", done.stdout, re.M)
    assert done.stdout.count(" ok (") == len(trials.TRIALS)
    assert list(folder.iterdir()) == []


@pytest.fixture
def report(monkeypatch, capsys):
    """Runs the command with only these trials, and gives its status and text."""

    def run(**chosen):
        monkeypatch.setattr(check, "TRIALS", chosen)
        monkeypatch.setattr(check.faulthandler, "enable", lambda _: None)  # pytest has its own
        monkeypatch.setattr(sys, "argv", ["tenfold", "check"])
        with pytest.raises(SystemExit) as end:
            runpy.run_module("tenfold", run_name="__main__")
        return end.value.code, capsys.readouterr().out

    return run


def test_a_wrong_result_is_a_fault_and_hides_no_later_trial(report, monkeypatch):
    monkeypatch.setattr(trials.pt, "sqrt", abs)
    status, text = report(first=trials.TRIALS["pickles, cache"], second=lambda: None)
    assert status == 1 and text.endswith("FAILED: first\n")
    assert "AssertionError" in text and re.search("^second +ok", text, re.M)


def test_a_bad_setting_is_a_fault(report, monkeypatch):
    monkeypatch.setenv("TENFOLD_NUM_THREADS", "many")
    status, text = report()
    assert status == 1 and "TENFOLD_NUM_THREADS is a number" in text


def test_a_cache_that_cannot_be_written_is_mentioned(report, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TENFOLD_CACHE_DIR", str(tmp_path / "file" / "cache"))
    status, text = report()
    assert status == 0 and "unusable" in text
