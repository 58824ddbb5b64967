"""The coefficients of two Runge-Kutta methods, and the table in which a step reads them.

Row `i` of a table says what the increment of stage `i` adds to each of 16 running sums: one for the
input of each later stage, and those named below. Sixteen fill whole vectors of any width.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

SOLUTION, ERROR, ROUGH_ERROR, ERROR_OF_INPUTS = range(12, 16)
SUMS = 16


class Tableau(NamedTuple):
    """Butcher's matrix, the weights of the solution, and those of one or two error estimates."""

    matrix: Any
    weights: Any
    errors: Any

    @property
    def nodes(self) -> Any:
        return self.matrix.sum(1).round(14)  # so that the last is exactly 1

    @property
    def table(self) -> Any:
        stages = len(self.weights)
        table = np.zeros((stages, SUMS))
        table[:, :stages] = np.tril(self.matrix, -1).T
        table[:, SOLUTION] = self.weights
        table[:, ERROR : ERROR + len(self.errors)] = self.errors.T
        table[:, ERROR_OF_INPUTS] = self.errors[0] @ self.matrix
        return table


def _padded(rows: Sequence[Sequence[float]], width: int) -> Any:
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], float)


# Dormand and Prince's explicit method of order 8, with estimates of orders 5 and 3 (DOP853).
_EXPLICIT = _padded([
    (),
    (0.05260015195876773,),
    (0.0197250569845379, 0.0591751709536137),
    (0.02958758547680685, 0, 0.08876275643042054),
    (0.2413651341592667, 0, -0.8845494793282861, 0.924834003261792),
    (0.037037037037037035, 0, 0, 0.17082860872947386, 0.12546768756682242),
    (0.037109375, 0, 0, 0.17025221101954405, 0.06021653898045596, -0.017578125),
    (0.03709200011850479, 0, 0, 0.17038392571223998, 0.10726203044637328, -0.015319437748624402,
     0.008273789163814023),
    (0.6241109587160757, 0, 0, -3.3608926294469414, -0.868219346841726, 27.59209969944671,
     20.154067550477894, -43.48988418106996),
    (0.47766253643826434, 0, 0, -2.4881146199716677, -0.590290826836843, 21.230051448181193,
     15.279233632882423, -33.28821096898486, -0.020331201708508627),
    (-0.9371424300859873, 0, 0, 5.186372428844064, 1.0914373489967295, -8.149787010746927,
     -18.52006565999696, 22.739487099350505, 2.4936055526796523, -3.0467644718982196),
    (2.273310147516538, 0, 0, -10.53449546673725, -2.0008720582248625, -17.9589318631188,
     27.94888452941996, -2.8589982771350235, -8.87285693353063, 12.360567175794303,
     0.6433927460157636),
    # The weights, and those of the errors.
    (0.054293734116568765, 0, 0, 0, 0, 4.450312892752409, 1.8915178993145003, -5.801203960010585,
     0.3111643669578199, -0.1521609496625161, 0.20136540080403034, 0.04471061572777259),
    (0.01312004499419488, 0, 0, 0, 0, -1.2251564463762044, -0.4957589496572502, 1.6643771824549864,
     -0.35032884874997366, 0.3341791187130175, 0.08192320648511571, -0.022355307863886294),
    (-0.18980075407240762, 0, 0, 0, 0, 4.450312892752409, 1.8915178993145003, -5.801203960010585,
     -0.4226823213237919, -0.1521609496625161, 0.20136540080403034, 0.02265179219836082),
], 12)  # fmt: skip
DORMAND_PRINCE = Tableau(_EXPLICIT[:12], _EXPLICIT[12], _EXPLICIT[13:])

# Kvaerno's diagonally implicit, L-stable method. Its last stage has order 5, and the one before 4.
DIAGONAL = 0.26
_IMPLICIT = _padded([
    (),
    (0.26, DIAGONAL),
    (0.13, 0.84033320996790809, DIAGONAL),
    (0.22371961478320505, 0.47675532319799699, -0.06470895363112615, DIAGONAL),
    (0.16648564323248321, 0.10450018841591720, 0.03631482272098715, -0.13090704451073998, DIAGONAL),
    (0.13855640231268224, 0, -0.04245337201752043, 0.02446657898003141, 0.61943039072480676,
     DIAGONAL),
    (0.13659751177640291, 0, -0.05496908796538376, -0.04118626728321046, 0.62993304899016403,
     0.06962479448202728, DIAGONAL),
], 7)  # fmt: skip
KVAERNO = Tableau(_IMPLICIT, _IMPLICIT[6], _IMPLICIT[6:] - _IMPLICIT[5])
