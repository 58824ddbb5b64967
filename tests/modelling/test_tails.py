"""Every distribution of PyMC's, far into both tails, on both routes. See tail_sweep.py."""

import re
from pathlib import Path

import pymc as pm
import pytest
from tail_cases import CASES, EXCUSED
from tail_sweep import RELEASE, lost_tails, sweep

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"


def test_every_distribution_is_swept_or_excused():
    exported = {name for name in pm.distributions.__all__ if hasattr(getattr(pm, name), "dist")}
    assert exported - EXCUSED.keys() == set(CASES)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_tails_are_right_unless_listed_as_lost(name):
    wrong = sweep(name)
    listed = {place for place in lost_tails() if place[:2] == (RELEASE, name)}
    assert {place: wrong[place] for place in wrong.keys() - listed} == {}
    assert listed - wrong.keys() == set(), "these are right now"


def test_the_manual_names_the_lost_tails():
    """Each row of its table starts with distributions, and then "left", "right" or "both"."""
    section = PAGE.read_text(encoding="utf-8").split("## Tails that stay lost")[1].split("\n## ")[0]
    named = {
        (name, side)
        for names, sides in re.findall(r"^\|(`.*?)\|(left|right|both)\|", section, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
        for side in (("left", "right") if sides == "both" else (sides,))
    }
    sides = lambda tail: ("left", "right") if tail == "bulk" else (tail.removeprefix("far "),)
    assert named == {(place.name, side) for place in lost_tails() for side in sides(place.tail)}
