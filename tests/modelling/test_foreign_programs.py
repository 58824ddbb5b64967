"""A slice of the random graphs of PyTensor's. `tests/foreign_programs.py` runs any number."""

from foreign_programs import check


def test_random_graphs_of_pytensor_give_what_its_python_mode_gives():
    steps, with_gradients = zip(*map(check, range(12)))
    assert len(set().union(*steps)) >= 15 and sum(with_gradients) >= 4
