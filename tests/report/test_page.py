"""The HTML report and the notebook display."""

import re
import sys
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import confusion_matrix

from neurotab import Bagging, Net, NeurotabError, TableClassifier, TableRegressor
from neurotab.report.page import page as report_page
from neurotab.report.page.charts import Axis, Series, chart

SMALL = Net((8,), epochs=5, min_steps=0)


class Page(HTMLParser):
    """The tags, attributes, text and tables that a browser would find."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.text, self.tables = html, set(), [], "", []
        self._in_cell = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.tables[-1][-1][-1] += data

    def table(self, first_heading):
        return next(table for table in self.tables if table[0][0] == first_heading)


@pytest.fixture
def report(tmp_path):
    def written(model, rows, y):
        model.report(rows, y, tmp_path / "report.html")
        page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
        assert not re.search(r"\b(nan|inf|None|Undefined)\b", page.html)
        return page

    return written


def numbers(cells):
    return [float(cell.replace(",", "").rstrip("%") or 0) for cell in cells]


@pytest.mark.parametrize("task", ["regression", "outputs", "binary", "multiclass", "multilabel"])
def test_a_page_has_every_part_and_fetches_nothing(task, planted, targets, fitted, report):
    page = report(fitted(task), planted[0], targets[task])
    numeric = task in ("regression", "outputs")
    own = ("Residuals", "Interval coverage") if numeric else ("Confusion", "ROC", "Calibration")
    for part in (
        *own,
        "Which columns",
        "What do they do",
        "member2",
        "epoch",
        "left out",
        "flatter",
    ):
        assert part in page.text
    assert not page.tags & {"script", "img", "iframe", "object"}
    assert [value for key, value in page.attributes if key in ("src", "href")] == ["data:,"]
    assert not re.search(r"url\(|@import|https?:", page.html)


def test_a_classifier_s_numbers_are_right(planted, targets, fitted, report):
    rows, y, model = planted[0][:700], targets["multiclass"][:700].copy(), fitted("multiclass")
    surest = model.predict_proba(rows)[:, 0].argmin()
    y[surest] = "low"  # a mistake in the data
    page, predicted = report(model, rows, y), model.predict(rows)
    commonest = pl.Series(targets["multiclass"]).mode()[0]
    accuracies = [np.mean(predicted == y), np.mean(y == commonest), model.cv_score_["accuracy"]]
    assert numbers(page.tables[0][1][1:]) == pytest.approx(accuracies, abs=1e-4)
    counts = [numbers(row[1:]) for row in page.tables[1][1:]]
    assert counts == confusion_matrix(y, predicted).tolist()
    headings, worst = page.table("row")[:2]
    assert worst[:3] == [f"{surest:,}", "low", "top"] and "flatter" not in page.text
    assert float(worst[headings.index("line")]) == pytest.approx(rows["line"][int(surest)])


def test_a_regression_s_numbers_are_right(planted, fitted, report):
    rows, y, model = planted[0][:300], planted[1][:300], fitted("regression")
    page, errors = report(model, rows, y), model.predict(rows) - y
    rmses = [np.sqrt(np.mean(e**2)) for e in (errors, y - planted[1].mean())]
    assert numbers(page.tables[0][1][1:3]) == pytest.approx(rmses, rel=1e-3)
    low, high = model.predict_interval(rows, 0.9).T
    coverage = [90, 100 * np.mean((low <= y) & (y <= high)), np.median(high - low)]
    assert numbers(page.table("promised")[3]) == pytest.approx(coverage, rel=1e-3)
    assert numbers(r[0] for r in page.table("row")[1:]) == np.argsort(-abs(errors))[:10].tolist()
    assert [value for key, value in page.attributes if key == "title"][:2] == ["line", "bend"]


def test_a_user_s_text_stays_text(report):
    name, random = '"><script>{{7*7}}', np.random.default_rng(0)
    levels, x = ["</svg><img src=x>", "東京 &amp;", "\u202ec"], random.normal(size=120)
    frame = pl.DataFrame({name: x, "<video>": levels * 40, "<audio>": np.ones(120)})
    y = pl.Series("</title><form>", np.array(["<u>", "<s>", "'<q>"])[np.digitize(x, [-0.5, 0.5])])
    model = TableClassifier(SMALL).fit(frame, y)
    page = report(model, frame, y)
    for shown in (page, Page(model._repr_html_())):
        assert not shown.tags & {"img", "video", "audio", "form", "u", "s", "q"}
        assert y.name in shown.text
    assert "script" not in page.tags and "\u202e" not in page.html
    assert all(text in page.text for text in (name, *levels[:2], "'<q>"))


@pytest.mark.parametrize(
    "case",
    ["one row", "one class", "votes", "linear", "no columns", "40 classes", "wide", "sparse"],
)
def test_odd_models_and_tables_get_a_page(case, report):
    rows = np.random.default_rng(0).normal(size=(200, 500 if case in ("wide", "sparse") else 3))
    y = np.arange(200) % 40 if case == "40 classes" else rows[:, 1] > 0
    learner = {"votes": Bagging(SMALL, n=3, combine="vote"), "linear": Net(hidden=(), l2=1.0)}
    rows = {"no columns": rows * 0, "sparse": sparse.csr_matrix(rows)}.get(case, rows)
    model = TableClassifier(learner.get(case, SMALL), n_jobs=1).fit(rows, y)
    shown = {"one row": slice(1), "one class": y}.get(case, slice(None))
    page = report(model, rows[shown], y[shown])
    assert sum(sum(numbers(row[1:])) for row in page.tables[1][1:]) == len(y[shown])


def test_a_constant_target_gets_a_page(report):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    assert (
        "off by 0" in report(TableRegressor(SMALL).fit(rows, np.ones(50)), rows, np.ones(50)).text
    )


def test_a_chart_puts_points_at_their_ticks():
    drawn = chart("", Axis(), Axis(), [Series([0, 4e6, np.nan], [0.1, 0.3, 0.2])])
    across, down = ({text: at for at, text in drawn[key]} for key in ("x_ticks", "y_ticks"))
    assert list(across) == ["0", "1M", "2M", "3M", "4M"] and down["0.3"] < down["0.1"]
    line = f"M{across['0']:g} {down['0.1']:g}L{across['4M']:g} {down['0.3']:g}h0"
    assert drawn["paths"][0][0] == line


def test_a_notebook_shows_the_held_out_scores(fitted):
    model = fitted("binary")
    accuracy = Page(model._repr_mimebundle_()["text/html"]).tables[0][1]
    assert float(accuracy[1]) == pytest.approx(model.cv_score_["accuracy"], abs=1e-4)
    assert "Predicts" not in TableClassifier()._repr_html_()


def test_mistakes_are_named(planted, fitted, tmp_path, monkeypatch):
    (frame, signal, _), model, path = planted, fitted("regression"), tmp_path / "report.html"
    with pytest.raises(NeurotabError, match="2,000 rows but y has 3"):
        model.report(frame, signal[:3], path)
    with pytest.raises(NeurotabError, match="it is a folder"):
        model.report(frame, signal, tmp_path)
    report_page._templates.cache_clear()
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(NeurotabError, match=r"neurotab\[report\]"):
        model.report(frame, signal, path)
    assert not path.exists()
