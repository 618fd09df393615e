import pytest

pytest.register_assert_rewrite("helpers")


@pytest.fixture
def model(request):
    """The estimator that `for_each` asks for."""
    estimator, settings = request.param
    return estimator(**settings)


@pytest.fixture(params=["mapped", "descent", "gathering"])
def route(request, monkeypatch):
    """Send even a small fit with landmarks down each of the ways that larger ones take."""
    from mlsvm._solvers.landmarks import solve_landmarks
    from mlsvm._solvers.streaming import gathering, passes

    if request.param != "mapped":
        monkeypatch.setattr(solve_landmarks, "suits_streaming", lambda n_rows, *_: n_rows > 0)
        monkeypatch.setattr(passes, "_VALUES_PER_BLOCK", 3000)
        monkeypatch.setattr(gathering, "_FEWEST_ROWS", 20)
        share = -1 if request.param == "descent" else float("inf")
        monkeypatch.setattr(gathering, "_VIOLATED_SHARE", share)
    return request.param
