import sys

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from sklearn.linear_model import LogisticRegression

from neurotab import Bagging, Net, NeurotabError, TableClassifier, plot
from neurotab.training.trainer import History


@pytest.fixture(autouse=True)
def _drawn():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()  # bad text fails only here
    pyplot.close("all")


def test_learning_curves_draw_each_member_s_losses(fitted):
    ax = pyplot.subplots()[1]
    history = History(epochs=[1, 2], training_loss=[0.9, 0.5], validation_loss=[1.0, 0.7])
    assert plot.learning_curves(history, ax=ax) is ax
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.9, 0.5], [1.0, 0.7]]
    assert len(plot.learning_curves(fitted("binary")).lines) == 4
    with pytest.raises(NeurotabError, match="no learning curve"):
        plot.learning_curves(TableClassifier())


@pytest.mark.parametrize("model", [TableClassifier(Net(hidden=(), l2=1.0)), LogisticRegression()])
def test_the_surface_divides_the_plane_where_the_model_does(model):
    rows = np.random.default_rng(0).normal(size=(300, 3)) + np.array([0, 5, 100])
    frame, labels = pl.DataFrame(rows, list("abc")), np.where(rows[:, 2] > 100, "up", "down")
    ax = plot.decision_surface(model.fit(frame, labels), frame, labels, columns=("a", "c"))
    mesh, points = ax.collections
    heights = mesh.get_coordinates()[1:, 1:, 1]
    assert np.mean(mesh.get_array() == (heights > 100)) > 0.95
    np.testing.assert_allclose(points.get_offsets(), rows[:, [0, 2]])
    assert points.get_array().tolist() == (labels == "up").tolist()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "c")


def test_a_regression_s_surface_and_its_mistakes(planted, fitted):
    (frame, signal, _), model = planted, fitted("regression")
    values = plot.decision_surface(model, frame, signal, ("line", "noise")).collections[0]
    assert (
        np.ptp(values.get_array().mean(axis=0)) > 15 > 1 > np.ptp(values.get_array().mean(axis=1))
    )
    with pytest.raises(NeurotabError, match="'shop' has none"):
        plot.decision_surface(model, frame, columns=("line", "shop"))
    with pytest.raises(NeurotabError, match="one target"):
        plot.decision_surface(fitted("outputs"), frame)


def test_weights_are_an_image_centred_on_zero():
    image = plot.unit_weights([1, -3, 2, 0, 0, 1], (2, 3)).images[0]
    assert image.get_array().tolist() == [[1, -3, 2], [0, 0, 1]] and image.get_clim() == (-3, 3)
    with pytest.raises(NeurotabError, match="cannot fill"):
        plot.unit_weights([1, 2, 3], (2, 2))


def test_a_diagram_shows_nodes_or_whole_members(fitted):
    def captions(model):
        return [
            text.get_text().split("\n")[0] for text in plot.diagram(model).texts if text.get_text()
        ]

    rows, net = np.random.default_rng(0).normal(size=(60, 2)), Net((3,), epochs=1, min_steps=0)
    lone, bag = (TableClassifier(m).fit(rows, rows[:, 0] > 0) for m in (net, Bagging(net, n=30)))
    assert captions(lone.graph_) == list(lone.graph_.nodes)
    assert captions(fitted("regression"))[:3] == ["rows", "member1", "member2"]
    assert "member × 30" in captions(bag)


def test_importance_and_effects_keep_a_user_s_text_as_text(planted, fitted):
    name, rows = r"$\broken{$", np.random.default_rng(0).normal(size=(90, 2))
    frame = pl.DataFrame({name: rows[:, 0], "b": rows[:, 1], "c": ["$_$", "x", "y"] * 30})
    labels = np.array(["$^$", "_hidden", "z"])[np.digitize(rows[:, 0], [-0.5, 0.5])]
    model = TableClassifier(Net(hidden=(), l2=1.0)).fit(frame, labels)
    bars = plot.importance(model, frame, labels)
    assert bars.patches[-1].get_width() == model.importance(frame, labels).mean[0]
    curves = plot.effect(model.effect(frame, name))
    assert [text.get_text() for text in curves.get_legend().texts] == [r"\$^\$", "_hidden", "z"]
    plot.effect(model, frame, "c")
    plot.decision_surface(model, frame, labels)
    assert len(plot.effect(fitted("binary"), planted[0], "noise").lines) == 2  # with a gap's level
    plot.effect(fitted("binary"), planted[0], "day")


def test_a_missing_extra_is_named(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(NeurotabError, match=r"neurotab\[report\]"):
        patch.setitem(sys.modules, "matplotlib", None)
        plot.unit_weights([1], (1, 1))
