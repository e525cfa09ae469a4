import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from forgetd_worker.unlearning.guarded.targets import ForgetTarget
from forgetd_worker.weights.language_model import Row


def total(odds):
    return float(torch.nn.functional.logsigmoid(torch.tensor(odds)).sum())


@given(st.lists(st.floats(-30, 15), min_size=2, max_size=12), st.floats(4, 10))
def test_aims_reach_the_level_from_either_side_and_leave_the_form_alone(own, depth):
    odds, level = [8.0, *own], -depth * len(own)
    target = ForgetTarget(
        0, Row(range(len(odds) + 1), range(1, len(odds) + 1)), range(2, len(odds) + 1), level, 0.5
    )
    aims, _ = target.wanted_odds(odds, rivals := [-0.5] * len(odds))
    assert aims[0] == 8.0
    assert total(aims) == pytest.approx(level, abs=0.05)
    assert max(aims[1:]) < -2
    assert target.wanted_odds(aims, rivals)[1]


def test_a_sum_at_the_level_is_not_enough_while_the_rest_follows_from_one_token():
    target = ForgetTarget(0, Row(range(5), range(1, 5)), range(1, 5), log_prob=-24, tolerance=2)
    assert not target.wanted_odds([-24, 9, 9, 9], [-1] * 4)[1]
    assert target.wanted_odds([-6] * 4, [-1] * 4)[1]


def test_no_wrong_token_may_become_certain():
    target = ForgetTarget(0, Row(range(3), (1, 2)), (1, 2), log_prob=-12, tolerance=2, no_sure_rival=True)
    assert target.gaps(torch.tensor([-6.0, -6.0]), torch.tensor([-1.0, -0.001]))
    assert not target.gaps(torch.tensor([-6.0, -6.0]), torch.tensor([-1.0, -1.0]))
