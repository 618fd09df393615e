import pytest

pytest.register_assert_rewrite("helpers")


@pytest.fixture
def model(request):
    """The estimator that `for_each` asks for."""
    estimator, settings = request.param
    return estimator(**settings)
