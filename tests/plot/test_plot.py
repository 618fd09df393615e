import io
import string
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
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
from mlsvm.plot._scales import choose_scale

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


def plane_of(display):
    return np.column_stack([display.xx0.ravel(), display.xx1.ravel()])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_a_slice_is_the_predictions_at_the_held_values(container, monkeypatch):
    monkeypatch.setattr("mlsvm.plot._slice._MOST_ENTRIES_AT_ONCE", 1000)
    X, y = make_blobs(61, n_features=5, cluster_std=4, random_state=3)
    X[:40, 2] = 0
    model = OneVsOneSVC().fit(container(X), y)
    display = regions(model, container(X), y, features=(-1, 0), held_values={3: 1.5})
    rows = np.tile(np.median(X, axis=0), (25**2, 1))
    rows[:, [4, 0]], rows[:, 3] = plane_of(display), 1.5
    assert display.held_values == {3: 1.5, 1: rows[0, 1], 2: 0}
    assert len(np.unique(display.response)) > 1
    assert_array_equal(display.response.ravel(), model.predict(rows))
    assert_allclose(display.clearance.ravel(), clearance(model, rows), atol=1e-9)
    assert_array_equal(display.support_vectors, X[model.support_][:, [4, 0]])
    assert display.ax_.get_xlabel() == "feature 4"
    assert display.caption_.get_text().startswith("Slice at feature 3 = 1.5, feature 1 = ")


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas])
def test_a_slice_of_mixed_columns(table):
    X, y = blobs(3)
    frame = pd.DataFrame({"a": X[:, 0], "site": pd.Categorical(ODD_LABELS[y // 2]), "b": X[:, 1]})
    frame["code"] = np.arange(60) % 2  # whose halfway median is no code
    frame.loc[0, "a"] = np.nan
    columns = make_column_transformer(
        (SimpleImputer(), ["a", "b"]), (OneHotEncoder(), ["site", "code"])
    )
    pipeline = make_pipeline(columns, OneVsOneSVC()).fit(table(frame), y)
    _, ax = plt.subplots()
    usual = regions(pipeline, table(frame), y, features=("b", 0), ax=ax)
    ax.figure.draw_without_rendering()
    assert usual.held_values == {"site": ODD_LABELS[0], "code": 0}
    assert usual.caption_.get_text().startswith(r"Slice at site = $\bad{$, code = 0.")
    assert usual.caption_.get_window_extent().y0 > 0  # though nothing lays this figure out
    other = regions(pipeline, table(frame), features=("b", "a"), held_values={"site": "_hidden"})
    rows = pd.DataFrame(plane_of(other), columns=["b", "a"]).assign(site="_hidden", code=0)
    assert_array_equal(other.response.ravel(), pipeline.predict(table(rows[frame.columns])))
    assert (other.response != usual.response).any()


def test_bad_slices_are_named():
    X, y = blobs(3)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": y, "site": ODD_LABELS[y]})
    columns = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    pipeline = make_pipeline(columns, OneVsOneSVC()).fit(frame, y)
    for features in ("ab", 0, (0, 1, 2), ("a", 0), (0, 4), (0, "z"), (0, 1.0), (0, "site")):
        with pytest.raises(ValueError, match=r"^features "):
            regions(pipeline, frame, features=features)
    for held in ([1], {"z": 1}, {"a": 1}, {"c": "1"}, {"c": np.inf}, {"c": 1, 2: 1}, {"site": "?"}):
        with pytest.raises(ValueError, match=r"^held_values "):
            regions(pipeline, frame, features=(0, 1), held_values=held)
    with pytest.raises(ValueError, match="precomputed"):
        regions(OneVsOneSVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T, features=(0, 1))
    assert not plt.get_fignums()


def test_plots_of_landmarks():
    X, y = blobs(3)
    search = PathSearchCV(DAGSVC(n_landmarks=9), {"C": [1, 10]}, cv=2).fit(X, y)
    display = regions(search, X, y)
    assert_array_equal(display.response.ravel(), search.predict(plane_of(display)))
    assert_array_equal(display.support_vectors, search.best_estimator_.support_vectors_)
    assert len(display.support_vectors) <= 9
    assert display.caption_ is None
    assert DAGDisplay.from_estimator(search, X[0]).path[-1][0] == search.predict(X[:1])[0]
    scaled = make_pipeline(StandardScaler(), search.best_estimator_).fit(X, y)
    assert regions(scaled, X).support_vectors is None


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


@pytest.mark.parametrize(("height", "n_lines"), [(4.8, 26), (2, 6)])
def test_every_change_of_leader_is_written(height, n_lines):
    path = [(0, 25)]
    for first_wins in [True] * 4 + [False, True, False] + [False] * 16 + [True] * 2:
        first, last = path[-1]
        path.append((first, last - 1) if first_wins else (first + 1, last))
    _, ax = plt.subplots(figsize=(6.4, height))
    DAGDisplay(list(string.ascii_uppercase), path=path).plot(ax)
    texts = ax.get_yticklabels()[::-1]
    bold = [text for text in texts if text.get_weight() == "bold"]
    changes = ["A beats Z", "V beats A", "B beats V", "U beats B", "S beats U", "S wins"]
    assert strings(bold) == changes
    assert len(texts) == n_lines
    assert min(text.get_size() for text in texts) >= 7
    boxes = [text.get_window_extent() for text in texts]
    assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
    assert "".join(strings(ax.get_xticklabels())) == string.ascii_uppercase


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
    results = getattr(search, "all_cv_results_", search.cv_results_)
    last = pd.DataFrame(results).groupby(["param_C", "param_gamma"]).last()
    assert display.scores.shape == (3, 3)
    assert_array_equal(display.scores, last["mean_test_score"].unstack())
    written = [text.split()[1] for text in strings(display.ax_.texts)]
    assert written == [f"n={count}" for count in last["n_resources"]]
    curve = SearchHeatmapDisplay.from_estimator(search, x="C", kind="curve")
    counts = last["n_resources"].groupby("param_C").max()
    assert [line.get_label() for line in curve.lines_] == [f"n={n}" for n in np.unique(counts)]


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0.01, 1, 100], "log"),
        (loguniform(1e-4, 3).rvs(20, random_state=0), "log"),
        ([1, 2, 3], "linear"),
        (np.linspace(0.01, 1, 9), "linear"),
        ([-1, 0, 1], "linear"),
        ([0, 0.01, 1, 100], "category"),
        ([1, 10, np.inf], "category"),
        ([False, True], "category"),
        ([0.1, 10, "scale"], "category"),
    ],
)
def test_the_scale_suits_the_values(values, scale):
    assert choose_scale(values) == scale


def test_one_parameter_is_a_curve():
    grid = {"C": [100, 0.001, 1], "kernel": ["rbf"]}
    search = PathSearchCV(DAGSVC(), grid, cv=3).fit(*blobs(7))
    display = SearchHeatmapDisplay.from_estimator(search, c="green")
    means, stds = (search.cv_results_[f"{key}_test_score"][[1, 2, 0]] for key in ("mean", "std"))
    assert (display.ax_.get_xscale(), display.ax_.get_xlabel()) == ("log", "C")
    assert_array_equal(display.lines_[0].get_data(), [[0.001, 1, 100], means])
    band, ring = display.ax_.collections
    assert set(band.get_paths()[0].vertices[:, 1]) == {*(means - stds), *(means + stds)}
    assert_array_equal(ring.get_offsets(), [[search.best_params_["C"], search.best_score_]])
    for options, message in [
        ({"kind": "pie"}, "kind must be"),
        ({"kind": "scatter"}, "needs two parameters"),
        ({"kind": "curve", "y": "C"}, "y must be None"),
        ({"x": "C", "y": "C"}, "must be different"),
    ]:
        with pytest.raises(ValueError, match=message):
            SearchHeatmapDisplay.from_estimator(search, **options)


def test_categories_are_not_joined_and_failures_are_crossed():
    values, scores = ODD_LABELS[:3], [[0.9, np.nan, 0.5]]
    options = {"kind": "curve", "best": (0, 0), "tried": [[True] * 3], "x_name": values[0]}
    display = render(SearchHeatmapDisplay(scores, x_values=values, **options).plot())
    dots, crosses = display.ax_.lines
    assert strings(display.ax_.get_xticklabels())[:2] == [r"$\bad{$", "_hidden"]
    assert dots.get_linestyle() == "None"
    assert_array_equal(crosses.get_xdata(), [1])


@pytest.mark.parametrize(
    "search",
    [
        RandomizedSearchCV(
            DAGSVC(), {"C": [1, 100], "gamma": loguniform(1e-6, 10)}, n_iter=4, cv=2, random_state=0
        ),
        PathSearchCV(DAGSVC(), [HEAT_GRID, {"C": [0.5, 2], "gamma": [0.05]}], cv=2),
    ],
    ids=["random", "refined"],
)
def test_uneven_searches_are_scattered(search):
    results = search.fit(*blobs(7)).cv_results_
    display = SearchHeatmapDisplay.from_estimator(search)
    dots, ring = display.ax_.collections
    drawn = dict(zip(map(tuple, dots.get_offsets().tolist()), dots.get_array(), strict=True))
    places = [(p["gamma"], p["C"]) for p in results["params"]]
    assert drawn == dict(zip(places, results["mean_test_score"], strict=True))
    assert_array_equal(ring.get_offsets(), [places[search.best_index_]])
    assert display.ax_.get_xscale() == "log"


def test_a_random_search_of_one_parameter_is_a_curve():
    space = {"C": loguniform(0.01, 100), "gamma": ["scale"]}
    search = RandomizedSearchCV(DAGSVC(), space, n_iter=3, cv=2, random_state=0).fit(*blobs(3))
    (line,) = SearchHeatmapDisplay.from_estimator(search).lines_
    assert_array_equal(line.get_xdata(), np.sort(search.cv_results_["param_C"]))


def test_good_dots_are_told_apart():
    scores = np.diag([0.1, 0.2, *np.linspace(0.9, 0.98, 9)])
    scores[scores == 0] = np.nan
    display = SearchHeatmapDisplay(scores, x_values=range(11), y_values=range(11), kind="scatter")
    assert_allclose(display.plot().scatter_.get_clim(), (0.93, 0.98))
    assert display.scatter_.colorbar.extend == "min"
    assert display.plot(vmin=0, colorbar=False).scatter_.get_clim() == (0, 0.98)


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
        SearchHeatmapDisplay.from_estimator(search, x="gamma")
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
