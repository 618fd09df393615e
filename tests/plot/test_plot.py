import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mlsvm import (
    DAGSVC,
    ECOCSVC,
    CrammerSingerSVC,
    GenSVC,
    LeeLinWahbaSVC,
    OneVsOneSVC,
    OneVsRestSVC,
    PathSearchCV,
    WestonWatkinsSVC,
)
from mlsvm.plot import CodeMatrixDisplay, DAGDisplay, DecisionRegionDisplay, SearchHeatmapDisplay
from mlsvm.plot._margins import clearance

# The first is not a valid formula, so drawing it as one would raise.
ODD_LABELS = np.array([r"$\bad{$", "_hidden", "a" * 200 + "1", "a" * 200 + "2"])

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def blobs(n_classes):
    return make_blobs(max(60, 3 * n_classes), centers=n_classes, random_state=3)


def render(display):
    display.figure_.savefig(io.BytesIO(), format="raw", dpi=30)
    return display


def strings(texts):
    return [text.get_text() for text in texts]


def regions(model, X, y=None, **options):
    return DecisionRegionDisplay.from_estimator(model, X, y, grid_resolution=25, **options)


def test_regions_are_the_predictions():
    X, y = blobs(4)
    model = OneVsOneSVC().fit(X, ODD_LABELS[y], sample_weight=y != 1)
    display = render(regions(model, X, ODD_LABELS[y]))
    grid = np.column_stack([display.xx0.ravel(), display.xx1.ravel()])
    assert_array_equal(model.classes_[display.response.ravel()], model.predict(grid))
    assert_array_equal(display.support_scatter_.get_offsets(), X[model.support_])
    legend = display.ax_.get_legend()
    key = np.array([handle.get_color() for handle in legend.legend_handles])
    assert_array_equal(display.scatter_.get_facecolor(), key[y])
    names = strings(legend.get_texts())
    assert names[:2] == [r"$\bad{$", "_hidden"]
    assert len(set(names)) == 4


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [OneVsOneSVC, OneVsRestSVC, ECOCSVC, CrammerSingerSVC, WestonWatkinsSVC, LeeLinWahbaSVC],
)
def test_hard_margins_pass_through_the_support_vectors(estimator, n_classes):
    X, y = blobs(n_classes)
    model = estimator(C=np.inf, gamma=0.1, tol=1e-7).fit(X, y)
    assert_allclose(clearance(model, X[model.support_]), 1, atol=1e-5)
    assert clearance(model, X).min() > 1 - 1e-5


def test_linear_margins_are_drawn_at_one():
    X, y = blobs(2)
    model = OneVsOneSVC(kernel="linear").fit(X, y)
    scores = model.decision_function(regions(model, X).margins_.get_paths()[0].vertices)
    assert set(np.sign(scores)) == {-1, 1}
    assert_allclose(np.abs(scores), 1, atol=1e-9)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_regions_of_a_search_over_a_pipeline(table):
    X, y = blobs(3)
    frame = table({r"$\bad{$": X[:, 0], "_b": X[:, 1]})
    pipeline = make_pipeline(StandardScaler(), GenSVC())
    search = GridSearchCV(pipeline, {"gensvc__C": [1]}, cv=2).fit(frame, y)
    display = render(regions(search, frame, y))
    assert display.ax_.get_xlabel() == r"$\bad{$"
    assert_array_equal(display.support_vectors, X[search.best_estimator_[-1].support_])
    for other_rows in (frame[::-1], frame[:9]):
        assert regions(search, other_rows).support_vectors is None


def test_regions_of_sparse_rows_and_compact_models():
    X, y = blobs(3)
    model = OneVsRestSVC(kernel="linear").fit(sparse.csr_array(X), y)
    _, ax = plt.subplots()
    display = regions(model, sparse.csr_array(X), y + 1, margins=False, ax=ax)
    assert (display.ax_, display.margins_) == (ax, None)
    assert_array_equal(display.point_classes, np.where(y < 2, y + 1, -1))
    assert_array_equal(display.support_vectors, X[model.support_])
    assert regions(model.compact(), X[:1]).support_scatter_ is None


def test_many_regions_are_named_in_place():
    X, y = blobs(30)
    model = OneVsOneSVC(kernel="linear").fit(X, y)
    ax = regions(model, X, y).ax_
    assert ax.get_legend() is None
    winners = model.predict([text.get_position() for text in ax.texts])
    assert strings(ax.texts) == winners.astype(str).tolist()


def test_code_matrix():
    X, y = blobs(4)
    model = ECOCSVC(code="ternary").fit(X, ODD_LABELS[y])
    display = render(CodeMatrixDisplay.from_estimator(model))
    assert_array_equal(display.im_.get_array(), model.code_matrix_)
    assert strings(display.ax_.get_yticklabels())[:2] == [r"$\bad{$", "_hidden"]


def test_crowded_ticks_are_thinned_and_stay_true():
    ax = CodeMatrixDisplay(np.eye(300), display_labels=np.arange(300) + 1000).plot().ax_
    assert 10 < len(ax.get_yticks()) < 50
    assert strings(ax.get_yticklabels()) == [str(1000 + tick) for tick in ax.get_yticks()]


@pytest.mark.parametrize("n_classes", [2, 5, 60])
def test_the_path_ends_at_the_prediction(n_classes):
    X, y = blobs(n_classes)
    order = np.random.default_rng(3).permutation(n_classes)
    model = DAGSVC(class_order=order).fit(X, y)
    for row in X[np.unique(y, return_index=True)[1][:3]]:
        display = DAGDisplay.from_estimator(model, row)
        (winner,) = model.predict([row])
        assert order[int(display.line_.get_xdata()[-1])] == winner
        assert_array_equal(display.line_.get_ydata(), np.arange(n_classes)[::-1])
        assert strings(display.ax_.get_yticklabels())[0] == f"{winner} wins"
        (machine,) = model.code_matrix_[order[[0, -1]]].all(axis=0).nonzero()[0]
        assert display.margins[0] == abs(model.binary_scores([row])[0, machine])


def test_the_sample_may_have_any_form():
    X, y = blobs(4)
    model, frame = DAGSVC().fit(X, ODD_LABELS[y]), pd.DataFrame(X, columns=["a", "b"])
    path = render(DAGDisplay.from_estimator(model, X[0].tolist())).path
    assert DAGDisplay.from_estimator(model, sparse.csr_matrix(X)[0]).path == path
    assert DAGDisplay.from_estimator(model.fit(frame, y), frame.iloc[0]).path == path
    assert DAGDisplay.from_estimator(model).line_ is None
    pipeline = make_pipeline(TfidfVectorizer(), DAGSVC()).fit(["red", "green", "blue"], [0, 1, 2])
    assert DAGDisplay.from_estimator(pipeline, "green").path[-1] == (1, 1)


@pytest.mark.parametrize("searcher", [PathSearchCV, GridSearchCV])
def test_each_cell_is_the_best_of_its_candidates(searcher):
    grid = [
        {
            "dagsvc__C": [10, 0.01],
            "dagsvc__gamma": ["scale", 30, 1],
            "dagsvc__kernel": ["rbf", "laplacian"],
        },
        {"dagsvc__C": [1]},
    ]
    search = searcher(make_pipeline(StandardScaler(), DAGSVC()), grid, cv=2).fit(*blobs(7))
    display = SearchHeatmapDisplay.from_estimator(search)
    assert strings(display.ax_.get_xticklabels()) == ["1", "30", "scale", "not set"]
    assert strings(display.ax_.get_yticklabels()) == ["0.01", "1", "10"]
    results = pd.DataFrame(search.cv_results_).fillna({"param_dagsvc__gamma": "not set"})
    table = results.pivot_table("mean_test_score", "param_dagsvc__C", "param_dagsvc__gamma", "max")
    assert_array_equal(display.scores, table.loc[display.y_values, display.x_values])
    assert len(display.ax_.texts) == 7
    assert display.y_values[display.best[0]] == search.best_params_["dagsvc__C"]
    assert display.x_values[display.best[1]] == search.best_params_.get("dagsvc__gamma", "not set")


def outlined(display):
    """Return the parameters under the rectangle that was drawn."""
    (rectangle,) = display.ax_.patches
    column, row = np.round(rectangle.get_center()).astype(int)
    return {"C": display.y_values[row], "gamma": display.x_values[column]}


HEAT_GRID = {"C": [0.001, 1, 100], "gamma": [1e-4, 0.1, 100]}


@pytest.mark.parametrize("searcher", [PathSearchCV, GridSearchCV])
@pytest.mark.parametrize("scoring", [None, ["accuracy", "f1_macro"]])
def test_the_choice_of_a_callable_refit_is_outlined(searcher, scoring):
    metric = scoring[0] if scoring else "score"

    def worst(results):
        return results[f"mean_test_{metric}"].argmin()

    search = searcher(DAGSVC(), HEAT_GRID, scoring=scoring, refit=worst, cv=2).fit(*blobs(7))
    display = SearchHeatmapDisplay.from_estimator(search, metric=metric)
    assert outlined(display) == search.best_params_
    assert display.scores[display.best] < display.scores.max()


@pytest.mark.parametrize("refit", ["accuracy", False])
def test_the_outline_under_another_metric(refit):
    scoring = {"accuracy": "accuracy", "error": lambda model, X, y: 1 - model.score(X, y)}
    search = PathSearchCV(DAGSVC(), HEAT_GRID, scoring=scoring, refit=refit, cv=2).fit(*blobs(7))
    display = SearchHeatmapDisplay.from_estimator(search, metric="error")
    highest = search.cv_results_["params"][search.cv_results_["mean_test_error"].argmax()]
    assert outlined(display) == (search.best_params_ if refit else highest)


@pytest.mark.parametrize("aggressive", [False, True])  # which repeats the fewest resources
def test_a_halving_search_shows_each_cells_last_iteration(aggressive):
    def falls_with_rows(model, X, y):
        return model.score(X, y) - len(y) / 10

    options = {"factor": 2, "min_resources": 30, "aggressive_elimination": aggressive, "cv": 2}
    search = HalvingGridSearchCV(
        DAGSVC(), HEAT_GRID, scoring=falls_with_rows, random_state=0, **options
    ).fit(*make_blobs(120, cluster_std=3, random_state=3))
    display = render(SearchHeatmapDisplay.from_estimator(search))
    assert outlined(display) == search.best_params_
    assert display.scores[display.best] == search.best_score_
    last = pd.DataFrame(search.cv_results_).groupby(["param_C", "param_gamma"]).last()
    assert_array_equal(display.scores, last["mean_test_score"].unstack())
    written = [text.split()[1] for text in strings(display.ax_.texts)]
    assert written == [f"n={count}" for count in last["n_resources"]]


def test_other_parameters_and_several_metrics():
    grid = {"C": [0.01], "class_weight": [None, {0: 9}]}
    scoring = {r"$\bad{$": "accuracy", "f1": "f1_macro"}
    search = PathSearchCV(OneVsOneSVC(), grid, scoring=scoring, refit="f1", cv=2).fit(*blobs(3))
    for metric in (None, r"$\bad{$"):
        display = SearchHeatmapDisplay.from_estimator(search, x="class_weight", metric=metric)
        assert_array_equal(
            render(display).scores[0], search.cv_results_[f"mean_test_{metric or 'f1'}"]
        )
    with pytest.raises(ValueError, match="'gamma' must name exactly one"):
        SearchHeatmapDisplay.from_estimator(search)
    with pytest.raises(ValueError, match="metric must be one of"):
        SearchHeatmapDisplay.from_estimator(search, metric="recall")


def test_refusals_open_no_figure():
    X, y = blobs(3)
    with pytest.raises(ValueError, match="2 features, but X has 4"):
        regions(OneVsOneSVC().fit(np.tile(X, 2), y), np.tile(X, 2))
    with pytest.raises(ValueError, match="multilabel"):
        regions(OneVsRestSVC().fit(X, y[:, None] >= [1, 2]), X)
    with pytest.raises(TypeError, match="Got SVC"):
        regions(SVC().fit(X, y), X)
    with pytest.raises(TypeError, match="Got GenSVC"):
        CodeMatrixDisplay.from_estimator(GenSVC().fit(X, y))
    with pytest.raises(ValueError, match=r"one row\. Got 2"):
        DAGDisplay.from_estimator(DAGSVC().fit(X, y), X[:2])
    with pytest.raises(NotFittedError):
        DAGDisplay.from_estimator(DAGSVC())
    with pytest.raises(NotFittedError):
        SearchHeatmapDisplay.from_estimator(PathSearchCV(DAGSVC(), {"C": [1]}))
    assert not plt.get_fignums()
