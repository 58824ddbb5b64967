"""What each rule leaves, as text. `check_pass` also compares values."""

import pytest
from golden import check_pass

from tenfold.rewrite.registry import STAGES, canonicalize, stabilize

VECTORS = "x: f64[n], y: f64[n], s: f64[], c: bool[n], k: bool[]"
STATIC = "x: f64[20], y: f64[20], m: f64[20, 3], v: f64[3], s: f64[], i: i64[20], k: bool[]"


def text(inputs, steps):
    """A graph from steps parted by `;`. The last is what it returns."""
    *lines, result = steps.split(";")
    return "\n".join([f"graph({inputs}):", *lines, f"return {result}"])


def cases(table):
    rows = [line.split("=>") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(("before", "after"), rows, ids=[row[0].strip() for row in rows])


def test_exp_survives_when_it_has_another_reader():
    check_pass(
        stabilize,
        before="""
            graph(x: f64[n]):
              a = exp x
              b = log1p a
              return a, b
        """,
        after="""
            graph(x: f64[n]):
              a = exp x
              b = softplus x
              return a, b
        """,
    )


@cases("""
a = add x, 0.0; b = mul 1.0, a; b => x
a = neg x; b = add y, a; b => a = sub y, x; a
a = neg x; b = neg a; b => x
a = mul x, 3.0; b = mul 2.0, a; b => a = mul x, 6.0; a
a = true_div x, 4.0; a => a = mul x, 0.25; a
a = true_div x, 3.0; a => a = true_div x, 3.0; a
a = add x, y; b = add y, x; d = mul a, b; d => a = add x, y; b = square a; b
a = neg x; b = abs a; b => a = abs x; a
a = pow x, 3.0; a => a = square x; b = mul x, a; b
a = pow x, -0.5; a => a = sqrt x; b = true_div 1.0, a; b
a = pow x, 0.3; a => a = pow x, 0.3; a
a = exp x; b = log a; b => x
a = sqrt x; b = log a; b => a = log x; b = mul 0.5, a; b
a = square x; b = sqrt a; b => a = abs x; a
a = sqrt x; b = square a; b => a = lt x, 0.0; b = switch a, nan, x; b
a = exp x; b = sqrt a; d = square b; d => a = exp x; a
a = cast{'int8'} c; b = cast{'bool'} a; b => c
a = cast{'float32'} x; b = cast{'float64'} a; b => a = cast{'float32'} x; b = cast{'float64'} a; b
a = mul x, y; b = true_div a, y; b => x
a = add x, y; b = sub a, x; b => y
a = true_div y, x; b = add a, s; d = mul b, x; d => a = mul s, x; b = add y, a; b
a = switch c, x, 0.0; b = mul a, y; b => a = mul x, y; b = switch c, a, 0.0; b
a = switch c, 0.0, x; b = true_div a, y; b => a = true_div x, y; b = switch c, 0.0, a; b
a = switch c, x, 0.0; b = true_div y, a; b => a = switch c, x, 0.0; b = true_div y, a; b
a = switch c, x, 0.0; b = switch c, 0.0, y; d = add a, b; d => a = switch c, x, y; a
a = invert c; b = switch a, x, y; b => a = switch c, y, x; a
a = and k, c; b = switch a, x, 0.0; b => a = switch c, x, 0.0; b = switch k, a, 0.0; b
a = and k, c; b = or a, c; b => c
a = exp x; b = axis_length{0} a; b => a = axis_length{0} x; a
""")
def test_canonical_forms_at_any_length(before, after):
    check_pass(canonicalize, text(VECTORS, before), text(VECTORS, after))


@cases("""
a = broadcast s, 20; b = add x, a; b => a = add x, s; a
a = broadcast s, 20; b = exp a; b => a = exp s; b = broadcast a, 20; b
a = broadcast s, 20; b = sum{(0,)} a; b => a = mul s, 20.0; a
a = mul v, f64([1.0, 1.0, 1.0]); a => v
a = transpose{(1, 0)} m; b = transpose{(1, 0)} a; b => m
a = reshape x, 20, 1; b = exp a; b => a = exp x; b = transpose{(0, None)} a; b
a = transpose{(None, 0)} x; b = max{(0, 1)} a; b => a = max{(0,)} x; a
a = slice{((2, None, 2),)} x; b = slice{(-1,)} a; b => a = slice{(18,)} x; a
a = join{0} x, v; b = slice{(21,)} a; b => a = slice{(1,)} v; a
a = slice{((None, 5, 1),)} x; b = slice{((5, None, 1),)} x; d = join{0} a, b; d => x
a = gather x, i64([3, 5, 7]); a => a = slice{((3, 8, 2),)} x; a
a = join{0} x, v; b = sum{(0,)} a; b => a = sum{(0,)} x; b = sum{(0,)} v; d = add a, b; d
a = switch k, x, -inf; b = sum{(0,)} a; b => a = sum{(0,)} x; b = switch k, a, -inf; b
a = set_slice{((3, 3, 1),), True} x, s; a => x
z = broadcast 0.0, 3; a = scatter{True} z, x, i; b = add v, a; b => a = scatter{True} v, x, i; a
a = axis_length{0} x; b = mul a, 2; b => 40
""")
def test_canonical_forms_at_static_lengths(before, after):
    check_pass(canonicalize, text(STATIC, before), text(STATIC, after))


@cases("""
a = add x, 1.0; b = log a; b => a = log1p x; a
a = exp x; b = sub a, 1.0; b => a = expm1 x; a
a = sigmoid x; b = sub 1.0, a; d = log b; d => a = softplus x; b = neg a; b
a = exp x; b = add 1.0, a; d = true_div a, b; d => a = sigmoid x; a
a = exp x; b = sum{(0,)} a; d = log b; d => a = logsumexp{(0,)} x; a
a = exp x; b = sum{(0,)} a; d = true_div a, b; e = log d; e => a = log_softmax{(0,)} x; a
a = exp x; b = exp y; d = add a, b; e = log d; e => a = logaddexp x, y; a
a = erf x; b = sub 1.0, a; b => a = erfc x; a
a = sub x, s; b = softmax{(0,)} a; b => a = softmax{(0,)} x; a
""")
def test_stable_forms(before, after):
    check_pass((canonicalize, stabilize), text(VECTORS, before), text(VECTORS, after))


@cases("""
a = mul 3.0, x; b = mul a, y; d = sum{(0,)} b; d => a = mul x, y; b = sum{(0,)} a; d = mul b, 3.0; d
a = mul x, y; b = mul a, s; d = sum{(0,)} b; d => a = mul x, y; b = sum{(0,)} a; d = mul b, s; d
a = mul s, x; b = mul a, y; d = sum{(0,)} b; d => a = mul s, x; b = mul a, y; d = sum{(0,)} b; d
a = true_div x, 5.0; b = exp a; d = sum{(0,)} b; d => a = mul x, 0.2; b = exp a; d = sum{(0,)} b; d
a = true_div x, s; b = exp a; b => a = true_div x, s; b = exp a; b
a = true_div x, s; b = floor a; b => a = true_div x, s; b = floor a; b
a = true_div x, s; a => a = true_div x, s; a
a = add x, s; b = add a, 2.0; d = isinf b; d => a = add s, 2.0; b = add x, a; d = isinf b; d
a = add x, s; b = add a, 2.0; b => a = add x, s; b = add a, 2.0; b
a = sin m; b = mul a, v; d = sum{(0,)} b; d => a = sin m; b = sum{(0,)} a; d = mul b, v; d
a = mul m, v; b = sum{(0,)} a; b => a = mul m, v; b = sum{(0,)} a; b
a = mul m, v; b = sum{(1,)} a; b => a = mul m, v; b = sum{(1,)} a; b
a = sub x, s; b = sum{(0,)} a; b => a = sub x, s; b = sum{(0,)} a; b
a = gather v, i; b = exp a; b => a = exp v; b = gather a, i; b
""")
def test_special_forms(before, after):
    check_pass(STAGES, text(STATIC, before), text(STATIC, after))
