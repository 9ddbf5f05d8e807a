import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aisle.turns.graph import parse_seeds
from aisle.turns.plan import load_plan


@pytest.mark.parametrize(
    ("text", "seeds"),
    [("3", [3]), (3, [3]), ("0..2", [0, 1, 2]), ("1,4,7", [1, 4, 7]), (" 1, 5 .. 6", [1, 5, 6]), ("007", [7])],
)
def test_seeds(text, seeds):
    assert parse_seeds(text) == seeds


@pytest.mark.parametrize(
    "text", ["", "a", "1..", "0-9", "-1", "1.5", "9..0", "1,,2", "4294967296", "0..4000000000", True]
)
def test_malformed_seeds_are_refused(text):
    with pytest.raises(ValueError, match=r"seed|range"):
        parse_seeds(text)


@given(st.text("0123456789., -", max_size=12))
def test_any_text_gives_seeds_or_a_refusal(text):
    with contextlib.suppress(ValueError):
        assert all(0 <= seed < 2**32 for seed in parse_seeds(text))


def test_tc_9_the_rung_is_never_inherited(monkeypatch):
    monkeypatch.setenv("AISLE_PERCEPTION", "L2")
    assert load_plan().graph.rung == "L0"


def test_a_choice_edits_the_graph_before_it_is_hashed(plan):
    assert load_plan("sim", {"tier": "T1"}).hash == plan.hash != load_plan("sim", {"tier": "T0"}).hash
