import pytest

pytest.register_assert_rewrite("contract", "reference")


@pytest.fixture
def model(request):
    """The estimator that `contract.for_each` asks for."""
    estimator, settings = request.param
    return estimator(**settings)
