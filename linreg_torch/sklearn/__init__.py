"""Estimators that follow scikit-learn's contract, with its argument names and their meanings."""

from linreg_torch.sklearn.descent import DescentRegressor
from linreg_torch.sklearn.lasso import ElasticNet, Lasso, enet_path, lasso_path
from linreg_torch.sklearn.lasso_cv import ElasticNetCV, LassoCV
from linreg_torch.sklearn.least_squares import LinearRegression, Ridge
from linreg_torch.sklearn.ridge_cv import RidgeCV
from linreg_torch.sklearn.robust import RobustRegressor

__all__ = [
    "DescentRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "RobustRegressor",
    "enet_path",
    "lasso_path",
]
_IN_PLACE_OF = {
    "HuberRegressor": "RobustRegressor('huber')",
    "QuantileRegressor": "RobustRegressor('quantile', quantile=0.5)",
    "SGDRegressor": "DescentRegressor()",
}


def __getattr__(name: str) -> None:
    if name in _IN_PLACE_OF:  # an import would swallow the message of an AttributeError
        raise ImportError(f"There is no {name} here. Use {_IN_PLACE_OF[name]}.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
