import numpy as np

from adapter._planning.ranking.complements import complements


def test_a_tool_for_a_word_that_is_left_comes_before_a_twin_of_the_best():
    nearness = np.array([[0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.3, 0.3]])
    assert complements(nearness, odds=np.array([0.0, -1.0, -6.0, -5.0]), first=0) == [3, 1, 2]


def test_a_single_tool_has_none():
    assert complements(np.ones((2, 1)), np.zeros(1), 0) == []
