"""What the progress bars show, in a terminal and in a notebook."""

import re
import sys
from unittest import mock
from xml.etree import ElementTree

import pymc as pm
import pytest

from tenfold.pymc import progress, sample
from tenfold.pymc.nuts import Status

BRIEF = {"draws": 20, "tune": 20, "chains": 2, "random_seed": 1}
BRIEF["compute_convergence_checks"] = False


def test_a_terminal_shows_each_chain(capsys):
    with pm.Model("[bold]model"):
        pm.Normal("x")
        statistics = sample(**BRIEF).sample_stats
    text = capsys.readouterr().out
    assert "Sampling [bold]model" in text and "Draws/s" in text
    for chain in range(2):
        row = statistics.isel(chain=chain)
        cells = re.search(rf"chain {chain}\D+40/40 +(\d+) +([\d.]+) +(\d+)", text).groups()
        assert int(cells[0]) == row["diverging"].sum() and int(cells[2]) == row["n_steps"][-1]
        assert float(cells[1]) == pytest.approx(row["step_size"][-1].item(), abs=0.01)


def test_one_bar_for_all_chains_without_statistics(capsys):
    with pm.Model():
        pm.Normal("x")
        sample(progressbar="combined", progressbar_theme="p {color: red}", **BRIEF)
    text = capsys.readouterr().out
    assert "80/80" in text and "Divergences" not in text


def test_a_notebook_gets_one_table_in_which_names_are_text(monkeypatch):
    module, clock = mock.Mock(), mock.Mock(**{"monotonic.return_value": 0.0})
    monkeypatch.setitem(sys.modules, "IPython.display", module)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "time", clock)
    name = "<b>dose</b> & $x$"
    with progress.Bars(True, "td {color: red}</style><b>").shown(2, 1000, name) as note:
        note(0, Status(400))  # restored from a checkpoint, so no part of its speed
        clock.monotonic.return_value = 4.0
        note(0, Status(600, 3, 0.00125, 15))
        note(0, Status(590, 2, 0.5, 7))  # a late report
    module.display.assert_called_once()
    (bundle,) = module.display.return_value.update.call_args.args
    page = ElementTree.fromstring(f"<div>{bundle['text/html']}</div>")
    assert page.find(".//b") is None and name in page.find(".//caption").text
    _, first, second = ([cell.text for cell in row] for row in page.iter("tr"))
    assert first == ["chain 0", None, "600/1000", "3", "0.00125", "15", "50.00", "0:00:08"]
    assert second[:3] == ["chain 1", None, "0/1000"]
