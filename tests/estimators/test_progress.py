"""Progress bars, in a log file, a terminal and a notebook."""

import io
import re
import sys
import types

import pytest
from helpers.data import noisy, overlapping_classes
from helpers.estimators import ESTIMATORS
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from mlsvm import CrammerSingerSVC, OneVsOneSVC, PathSearchCV
from mlsvm._estimators import progress_bars

X, y = overlapping_classes(n_classes=4)
GRID = {"C": [1, 2, 4], "gamma": [0.1, 1]}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def counts(text):
    return [tuple(map(int, pair)) for pair in re.findall(r"(\d+)/(\d+) \[", text)]


def test_silent_by_default(capfd):
    PathSearchCV(OneVsOneSVC(), GRID).fit(X, y)
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_fit_writes_whole_lines_to_a_log(estimator, kernel, capsys):
    model = estimator(kernel=kernel, verbose=True).fit(X, y)
    out, log = capsys.readouterr()
    n_problems = len(model.n_iter_)
    assert out == ""
    assert counts(log)[0] == (0, n_problems)
    assert counts(log)[-1] == (n_problems, n_problems)
    assert re.fullmatch(rf"({estimator.__name__}: [ -~]+\n)+", log)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_search_counts_fits_as_they_finish(n_jobs, capsys, monkeypatch):
    monkeypatch.setattr(progress_bars, "_SECONDS_BETWEEN_LINES", 0)
    PathSearchCV(OneVsOneSVC(), GRID, n_jobs=n_jobs, verbose=True).fit(X, y)
    done, totals = zip(*counts(capsys.readouterr().err), strict=True)
    assert set(totals) == {30}
    assert list(done) == sorted(done)
    assert {0, 30} < set(done)


def test_search_moves_within_a_single_job(capsys, monkeypatch):
    monkeypatch.setattr(progress_bars, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(progress_bars, "_SECONDS_BETWEEN_LOOKS", 0.001)
    search = PathSearchCV(OneVsOneSVC(gamma=1), {"C": [1, 4, 16]}, verbose=True, refit=False)
    search.fit(*overlapping_classes(4000, n_classes=8))
    assert any(0 < done < total for done, total in counts(capsys.readouterr().err))


@pytest.fixture
def looks(monkeypatch):
    """Write a line at every look, and look nearly all the time."""
    monkeypatch.setattr(progress_bars, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(progress_bars, "_SECONDS_BETWEEN_LOOKS", 0.0002)


def percentages(text):
    return list(map(int, re.findall(r"(\d+)%", text)))


@pytest.mark.parametrize(
    ("model", "measure"),
    [
        (OneVsOneSVC(C=10), "violation"),
        (CrammerSingerSVC(), "violation"),
        (OneVsOneSVC(kernel="linear", solver="dca", tol=1e-6), "gap"),
        (CrammerSingerSVC(kernel="linear", solver="newton"), "gap"),
        (CrammerSingerSVC(n_landmarks=50), "gap"),
    ],
    ids=repr,
)
def test_the_bar_moves_within_one_machine(model, measure, looks, capsys):
    X, y = noisy(6000, n_classes=2 if isinstance(model, OneVsOneSVC) else 5, n_features=30)
    quiet = clone(model).fit(X, y)
    model = clone(model).set_params(verbose=True).fit(X, y)
    log = capsys.readouterr().err
    assert_array_equal(model.intercept_, quiet.intercept_)
    *moving, last = percentages(log)
    assert moving == sorted(moving)
    assert (moving[0], last) == (0, 100)
    assert 0 < max(moving) < 100
    assert re.search(rf"0/1 \[[\d:]+<[\d:]+, {measure} [\d.e+-]+, tol {model.tol:g}\]", log)


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}], ids=str)
@pytest.mark.parametrize("estimator", [OneVsOneSVC, CrammerSingerSVC])
@pytest.mark.parametrize("settings", [{}, {"kernel": "linear"}, {"n_landmarks": 9}], ids=str)
def test_a_fit_that_is_cut_short_never_shows_100(estimator, settings, limit, looks, capsys):
    with pytest.warns(ConvergenceWarning):
        estimator(verbose=True, **settings, **limit).fit(X, y)
    log = capsys.readouterr().err
    assert max(percentages(log)) < 100
    assert "unfinished" in log.splitlines()[-1]


def test_terminal_redraws_one_line(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    OneVsOneSVC(verbose=True).fit(X, y)
    text = sys.stderr.getvalue()
    assert text.count("\n") == 1
    assert counts(text.split("\r")[-1]) == [(6, 6)]


def test_notebook_gets_the_bar_that_tqdm_picks(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    OneVsOneSVC(verbose=True).fit(X, y)
    assert capsys.readouterr().err.count("\n") == 1


def test_without_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert OneVsOneSVC(verbose=True).fit(X, y).score(X, y) > 0.5


def test_failed_fit_ends_its_line_short_of_the_total(monkeypatch):
    def broken(A, B):
        raise ArithmeticError

    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(ArithmeticError):
        OneVsOneSVC(kernel=broken, verbose=True).fit(X, y)
    assert sys.stderr.getvalue().endswith("\n")
    assert counts(sys.stderr.getvalue())[-1] == (0, 6)
