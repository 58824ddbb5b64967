"""Lengths that come from numbers are checked before anything is allocated."""

import pytest

import tenfold
import tenfold.tensor as pt


def test_negative_and_huge_lengths_are_refused():
    n = pt.lscalar("n")
    f = tenfold.function([n], pt.ones((n,)))
    assert f(2).tolist() == [1, 1]
    for length, message in (-1, "cannot be negative"), (2**62, "too large"):
        with pytest.raises(ValueError, match=message):
            f(length)
    with pytest.raises(ValueError, match="too large"):
        pt.ones((2**62,))
