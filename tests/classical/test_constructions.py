"""What one hidden layer can express."""

import itertools
import math

import numpy as np
import pytest

from neurotab import NeurotabError, graph


def test_every_function_of_three_inputs():
    rows = graph.boolean_rows(3)
    assert rows.tolist() == [list(row) for row in itertools.product((0, 1), repeat=3)]
    for values in itertools.product((0, 1), repeat=8):
        network = graph.from_truth_table(rows, values)
        assert graph.predict(network, rows)[:, 0].tolist() == list(values)


def test_several_outputs_of_a_shuffled_table():
    random = np.random.default_rng(0)
    rows, values = random.permutation(graph.boolean_rows(10)), random.random((1024, 3)) < 0.5
    network = graph.from_truth_table(rows, values)
    assert [node.activation for node in network.nodes.values()] == ["identity", "step", "step"]
    np.testing.assert_array_equal(graph.predict(network, rows), values)


def test_rows_that_are_not_listed_are_false_up_to_the_largest_table():
    network = graph.from_truth_table([[1] * 16, [0] * 16, [1] * 16], [1, 1, 1])
    assert np.flatnonzero(graph.predict(network, graph.boolean_rows(16))).tolist() == [0, 65535]


@pytest.mark.parametrize(
    ("rows", "values", "message"),
    [
        ([[0] * 17], [1], "1 to 16 inputs"),
        ([[0, 1], [0, 1]], [0, 1], r"\[0, 1\] two different"),
        ([[0, 2]], [1], "only 0 and 1"),
        ([[0, 1]], [1, 0], "rows"),
    ],
)
def test_a_bad_table_is_refused(rows, values, message):
    with pytest.raises(NeurotabError, match=message):
        graph.from_truth_table(rows, values)


@pytest.mark.parametrize("tolerance", [0.3, 0.01])
@pytest.mark.parametrize(
    ("function", "low", "high"),
    [
        (math.sin, -7, 7),
        (math.sqrt, 0, 2),
        (lambda x: abs(x - 1000.3), 1000, 1001),
        (lambda x: x * math.sin(1 / x) if x else 0, 0, 1),
        (lambda x: 4, 0, 1),
    ],
)
def test_a_continuous_function_is_met_within_the_tolerance(function, low, high, tolerance):
    network = graph.from_function(function, low, high, tolerance)
    assert [node.activation for node in network.nodes.values()][1:] == ["sigmoid", "identity"]
    shares = np.random.default_rng(0).random(10_000)
    x = low + (high - low) * np.r_[0, 1, shares, shares**8]
    errors = graph.predict(network, x)[:, 0] - [function(point) for point in x]
    assert np.abs(errors).max() <= tolerance


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda x: x > 0.3, 0, 1, 0.1), "jumps near 0.3"),
        ((math.sin, 0, 7, 1e-9), "larger tolerance"),
        ((math.sin, 1, 0, 0.1), "below high"),
        ((lambda x: math.nan, 0, 1, 0.1), "finite"),
    ],
)
def test_a_function_that_cannot_be_met_is_refused(arguments, message):
    with pytest.raises(NeurotabError, match=message):
        graph.from_function(*arguments)
