"""Random programs, compiled and compared with NumPy. A failure is shrunk before it is shown.

    python tests/random_programs.py START COUNT [MODE]

Negative seeds give programs over data with structure, which run with the rules on data off too.

Rounding may decide a tie or be magnified by cancellation. So NumPy also runs each program with
noise of that size added to every value, and the spread of its results sets the tolerance. Steps
that are exact by construction get no noise from their operands, so their ties must fall exactly.
"""

import os
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np
import random_programs_data
import random_programs_edges
from random_programs_model import Leaf, build, run_numpy

import tenfold
from tenfold.control.lazy import deferred_graph
from tenfold.graph.frozen import Graph
from tenfold.graph.interpreter import interpret


class Mismatch(AssertionError):
    """The compiled program did not do what NumPy did."""


def in_any_layout(array):
    """A copy of an argument: C-ordered, Fortran-ordered or strided, as its contents decide."""
    layout = array.tobytes()[:8].count(b"\xbf") + array.size
    if array.ndim and layout % 5 == 0:
        return np.repeat(array[::-1], 2, axis=0)[::-2]
    return np.array(array, order="F" if layout % 5 == 1 else "C")


def noisy(seed, sign):
    """A function that moves floats by a few roundings. The other sign moves them the other way."""
    numbers = np.random.default_rng(seed)

    def disturb(value):
        if value.dtype.kind != "f":
            return value
        noise = numbers.uniform(2, 8, value.shape) * numbers.choice([-sign, sign], value.shape)
        eps = np.finfo(value.dtype).eps
        vanishes = (sign < 0) & (value != 0) & (abs(value) < 2 * eps)  # what cancelling has left
        moved = value + noise * eps * (abs(value) + 0.25)
        return np.asarray(np.where(vanishes, 0, moved), value.dtype)

    return disturb


def largest(array):
    return float(abs(np.asarray(array, "float64")).max(initial=0))


def spread(exact, trials):
    if any(trial.shape != exact.shape for trial in trials):
        return np.inf
    return max(largest(trial.astype("float64") - exact) for trial in trials)


def compare(label, result, expected, tolerance):
    if (result.dtype, result.shape) != (expected.dtype, expected.shape):
        raise Mismatch(
            f"{label} is {result.dtype}{result.shape}, not {expected.dtype}{expected.shape}"
        )
    if not np.isfinite(tolerance) or not np.isfinite(expected).all():
        return
    if expected.dtype.kind == "f":
        wrong = ~(abs(result - expected) <= tolerance)
    else:
        wrong = (result != expected) & (tolerance == 0)
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        raise Mismatch(
            f"{label} is wrong at {wrong.sum()} of {wrong.size} places: "
            f"{result[first]} for {expected[first]} at {first}"
        )


def check_gradients(program, graph, leaves, results, exact, spreads):
    """Compare with the graph as it was built, and that with NumPy's finite differences."""
    if not all(s <= 1e-3 * (1 + largest(exact[name])) for name, s in spreads.items()):
        return  # a tie was decided by rounding, so either side's derivative may have been taken
    single = any(value.dtype == "float32" for value in exact.values())
    names = [name for name in leaves if program.leaves[name].role != "constant"]
    expected, *trials = (
        [np.asarray(g) for g in interpret(graph, [disturb(leaves[name]) for name in names])]
        for disturb in (np.asarray, noisy(0, 1), noisy(0, -1))
    )
    scale = 1 + max(map(largest, [*expected, exact["cost"]]))
    for name, result, wanted, *near in zip(program.wrt, results, expected, *trials):
        tolerance = 300 * spread(wanted, near) + scale * (1e-4 if single else 1e-10)
        compare(f"the gradient in {name}", result, wanted, tolerance)
    if single or (program.exact and not all(np.isfinite(g).all() for g in expected)):
        return  # at the edge of a domain there is no slope
    numbers = np.random.default_rng(0)
    directions = {name: numbers.normal(size=leaves[name].shape) for name in program.wrt}

    def slope(h):
        moved = {name: np.asarray(leaves[name] + h * d) for name, d in directions.items()}
        return (run_numpy(program, leaves | moved)["cost"] - exact["cost"]) / h

    slopes = [slope(h) for h in (1e-6, -1e-6, 1e-7)]
    claimed = sum((g * d).sum() for g, d in zip(expected, directions.values()))
    tolerance = 10 * np.ptp(slopes) + 1e-5 * scale + 1e7 * spreads["cost"]
    if np.isfinite(tolerance) and not abs(claimed - slopes[0]) <= tolerance:
        raise Mismatch(f"the gradient gives a slope of {claimed}, and NumPy {slopes[0]}")


@np.errstate(invalid="ignore")
def run(program, mode=None, allocate=in_any_layout):
    """Make and check every call of a program, twice if it has updates, and give all the results.

    `allocate` copies each argument.
    """
    variables = build(program)
    wrt = [variables[name] for name in program.wrt]
    gradients = tenfold.grad(variables["cost"], wrt, disconnected_inputs="ignore") if wrt else []
    function = tenfold.function(
        [variables[name] for name in program.named("argument")],
        [*(variables[name] for name in program.outputs), *gradients],
        updates={variables[old]: variables[new] for old, new in program.updates.items()},
        mode=mode,
        on_unused_input="ignore",
    )
    inputs = [variables[name] for name, x in program.leaves.items() if x.role != "constant"]
    held = []  # what the caller has, which no later call may change
    returned = []
    for call in range(program.n_calls):
        leaves = {name: leaf.values[call] for name, leaf in program.leaves.items()}
        for name in program.named("shared"):
            variables[name].set_value(leaves[name])
        for _ in range(1 + bool(program.updates)):
            try:
                exact = run_numpy(program, leaves)
                trials = [
                    run_numpy(program, leaves, noisy(k, sign)) for k in (1, 2) for sign in (1, -1)
                ]
            except (IndexError, ValueError):  # an update or other data has moved a slice's bound
                break
            spreads = {name: spread(x, [t[name] for t in trials]) for name, x in exact.items()}
            if "cost" in exact and any(x.dtype == "float32" for x in exact.values()):
                # The noise may cancel in a float32 sum, which can still round either way.
                spreads["cost"] = max(spreads["cost"], 2e-9 * largest(exact["cost"]))
            if not all(np.isfinite(value).all() for value in exact.values()):
                break
            arguments = {name: allocate(leaves[name]) for name in program.named("argument")}
            results = function(*arguments.values())
            state = {name: variables[name].get_value() for name in program.named("shared")}
            for name, result in zip(program.outputs, results):
                compare(f"{name} in call {call}", result, exact[name], 100 * spreads[name])
            for name, value in state.items():
                new = program.updates.get(name)
                tolerance = 100 * spreads[new] if new else 0
                compare(f"the shared {name}", value, exact[new or name], tolerance)
            if wrt:
                found = results[len(program.outputs) :]
                graph = deferred_graph(Graph(inputs, gradients))  # the interpreter is not lazy
                check_gradients(program, graph, leaves, found, exact, spreads)
            if any(np.shares_memory(result, x) for result in results for x in arguments.values()):
                raise Mismatch("a result shares memory with an argument")
            held += [(f"the argument {name}", x, leaves[name]) for name, x in arguments.items()]
            held += [("an earlier result", x, x.copy()) for x in results]
            for label, value, original in held:
                compare(f"after a call, {label}", value, original, 0)
            leaves |= state
            returned += results
    return returned


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as path, mock.patch.dict(os.environ, TENFOLD_CACHE_DIR=path):
        yield


def check(program, **options):
    """Run a program. Its results on other data must not depend on its having been compiled."""
    other = program.on_other_data()
    if other is None:
        run(program, **options)
        return
    with empty_cache():
        run(program, **options)
        warm = run(other, **options)
    with empty_cache():
        cold = run(other, **options)
    if [x.tobytes() for x in warm] != [x.tobytes() for x in cold]:
        raise Mismatch("a warm cache gives other bits than a cold one")


def check_without_data_rules(program, **options):
    """The rules on data may change no result by more than a regrouping of its sums could."""
    with tenfold.config.change_flags(data_rules=False):
        plain = run(program, **options)
    for k, (result, expected) in enumerate(zip(run(program, **options), plain, strict=True)):
        tolerance = 1e-9 * (1 + largest(expected)) if expected.dtype.kind == "f" else 0
        compare(f"with the rules on data, result {k}", result, expected, tolerance)


def fault(program, both_ways=False, **options):
    try:
        check(program, **options)
        if both_ways:
            check_without_data_rules(program, **options)
    except Exception as error:
        return error
    return None


def simpler(program):
    """Programs with one result, one call or one step fewer."""
    for field in ("outputs", "wrt"):
        items = getattr(program, field)
        for k in range(len(items)):
            yield replace(program, **{field: items[:k] + items[k + 1 :]})
    for name in program.updates:
        yield replace(program, updates={k: v for k, v in program.updates.items() if k != name})
    calls = range(program.n_calls)
    for dropped in calls if len(calls) > 1 else ():
        leaves = {
            name: replace(leaf, values=leaf.values[:dropped] + leaf.values[dropped + 1 :])
            for name, leaf in program.leaves.items()
        }
        yield replace(program, leaves=leaves)
    if len(program.outputs) == 1:
        yield from (
            replace(program, outputs=(name,))
            for name in program.steps
            if name != program.outputs[0]
        )
    runs = [run_numpy(program, {k: x.values[c] for k, x in program.leaves.items()}) for c in calls]
    for name in reversed(program.steps):
        if name != "cost":
            values = tuple(np.array(known[name]) for known in runs)
            shape = [1 if set(axis) == {1} else None for axis in zip(*(x.shape for x in values))]
            leaves = program.leaves | {name: Leaf("argument", tuple(shape), values)}
            steps = {k: v for k, v in program.steps.items() if k != name}
            cut = replace(program, leaves=leaves, steps=steps)
            yield cut
            if program.wrt and values[0].dtype.kind == "f":
                yield replace(cut, wrt=(name,))


def size(program):
    parts = (program.steps, program.outputs, program.wrt, program.updates)
    return len(program.steps), sum(map(len, parts)) + program.n_calls


def shrink(program, error, **options):
    """The simplest program found that fails with the same kind of error, and its error."""
    while True:
        for candidate in simpler(program):
            candidate = candidate.pruned()
            if candidate.leaves and size(candidate) < size(program):
                found = fault(candidate, **options)
                if type(found) is type(error):
                    program, error = candidate, found
                    break
        else:
            return program, error


def report(seed, **options):
    """None if the program of this seed is right, or else a small reproducer and its error."""
    if seed < 0:
        program, options = random_programs_data.generate(-seed), options | {"both_ways": True}
    else:
        program = random_programs_edges.generate(seed)
    error = fault(program, **options)
    if error is None:
        return None
    program, error = shrink(program, error, **options)
    return f"seed {seed}: {type(error).__name__}: {error}\n{program}\n"


def main(start, count, mode=None):
    failures = 0
    for seed in range(int(start), int(start) + int(count)):
        if text := report(seed, mode=mode):
            failures += 1
            print(text, flush=True)
    print(f"{failures} of {count} programs failed")
    return failures > 0


if __name__ == "__main__":
    with empty_cache():
        sys.exit(main(*sys.argv[1:]))
