"""Moving from one choice to a neighbour for as long as the held-out rows show that it is better."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from usvm._evaluation.choice import Choice
from usvm._search.trials import Trial, Trials, best

_STEPS = 12  # in one climb, at most

Move: TypeAlias = dict[str, float]  # a factor for each of some fields of a choice


class Proof(NamedTuple):
    """By how much a log loss must be lower to count as better."""

    gain: float  # as a share of it
    standard_errors: float  # of the difference


ANY = Proof(gain=0.0, standard_errors=0.0)
SOME = Proof(gain=0.005, standard_errors=0.5)
CLEAR = Proof(gain=0.02, standard_errors=1.5)


def beats(new: Trial, old: Trial, proof: Proof, in_error: bool = False) -> bool:
    """Whether `new` is better: in the user's score, or else in the log loss or the error."""
    scorer = new.score.scorer
    if scorer.scoring is not None and abs(new.score.mean - old.score.mean) > 1e-12:
        return new.score.mean > old.score.mean
    gain, error = new.score.gain_over(old.score, in_error)
    return gain > max(
        proof.gain * (old.score.error if in_error else old.score.loss), proof.standard_errors * error, 1e-9
    )


def challenged(leader: Trial, rivals: Sequence[Trial], proof: Proof) -> Trial:
    """The best of the rivals that beat the leader, or else the leader."""
    winners = [rival for rival in rivals if beats(rival, leader, proof)]
    return best(winners) if winners else leader


def climb(
    trials: Trials, leader: Trial, moves: list[Move], proof: Proof, is_sound: Callable[[Choice], bool]
) -> Trial:
    """Try each move in both directions, the last that paid first, until none pays."""
    for _ in range(_STEPS):
        for move in moves:
            steps = [_moved(leader.choice, move, power) for power in (1, -1)]
            rivals = trials.run(filter(is_sound, steps))
            winner = challenged(leader, rivals, proof)
            if winner is not leader:
                leader, moves = winner, [move, *(other for other in moves if other is not move)]
                break
        else:
            break
    return leader


def rounded(value: float) -> float:
    """The nearest of …, 0.1, 0.3, 1, 3, …"""
    power, half = divmod(round(2 * math.log10(value)), 2)
    return float(f"{3 if half else 1}e{power}")


def _moved(choice: Choice, move: Move, power: int) -> Choice:
    values: dict[str, Any] = {}
    for axis, factor in move.items():
        value = getattr(choice, axis) * factor**power
        values[axis] = value if axis == "gamma" else rounded(value)
    return choice._replace(**values)
