"""A picture of which classes each machine separates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlsvm._estimators.reduction import Reduction
from mlsvm._unwrap import unwrap
from mlsvm.plot._canvas import axes_or_new, label_ticks, pyplot, shorten

_SIDE_COLORS = ("#d6604d", "#f2f2f2", "#2166ac")
_MOST_ENTRIES = 2**24  # matplotlib takes several floats for each
_MOST_RULED_CELLS = 70  # along either side; beyond that, the lines would hide the cells


class CodeMatrixDisplay:
    """A code matrix, with a row for each class and a column for each machine.

    Use `from_estimator` to make one.

    Parameters
    ----------
    code_matrix : array-like of shape (n_classes, n_machines)
        Each class's side in each machine: -1, +1, or 0 if it takes no part.
    display_labels : array-like of shape (n_classes,), default=None
        The classes' names. None numbers them.

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
        The matrix.
    ax_ : matplotlib.axes.Axes
        The axes drawn on.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mlsvm import OneVsOneSVC
    >>> from mlsvm.plot import CodeMatrixDisplay
    >>> model = OneVsOneSVC().fit(*load_iris(return_X_y=True))
    >>> CodeMatrixDisplay.from_estimator(model).code_matrix.tolist()
    [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    """

    def __init__(self, code_matrix: ArrayLike, *, display_labels: Any = None) -> None:
        self.code_matrix = code_matrix
        self.display_labels = display_labels

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, ax: Any = None, colorbar: bool = True
    ) -> CodeMatrixDisplay:
        """Draw a fitted model's `code_matrix_`.

        Parameters
        ----------
        estimator : estimator
            A fitted `OneVsOneSVC`, `DAGSVC`, `OneVsRestSVC` or `ECOCSVC`, or a `Pipeline` or a
            search that holds one.
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a key to the three colours.

        Returns
        -------
        display : CodeMatrixDisplay
            What was drawn.
        """
        _, model = unwrap(estimator, Reduction, "OneVsOneSVC, DAGSVC, OneVsRestSVC or ECOCSVC")
        if len(model.classes_) * len(model.intercept_) > _MOST_ENTRIES:
            raise ValueError(
                f"A code of {len(model.classes_):,} classes and {len(model.intercept_):,} machines "
                "is too large to draw. Give CodeMatrixDisplay a part of code_matrix_."
            )
        return cls(model.code_matrix_, display_labels=model.classes_).plot(ax, colorbar=colorbar)

    def plot(self, ax: Any = None, *, colorbar: bool = True) -> CodeMatrixDisplay:
        """Draw the matrix.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None makes a new figure.
        colorbar : bool, default=True
            Whether to add a key to the three colours.

        Returns
        -------
        display : CodeMatrixDisplay
            This display.
        """
        code = np.asarray(self.code_matrix)
        if code.ndim != 2 or not np.isin(code, (-1, 0, 1)).all():
            raise ValueError("code_matrix must be a matrix of -1, 0 and +1.")
        n_classes, n_machines = code.shape
        labels = range(n_classes) if self.display_labels is None else self.display_labels
        if len(labels) != n_classes:
            raise ValueError(f"There are {len(labels)} display_labels for {n_classes} classes.")

        ax = axes_or_new(ax, figsize=(7.5, np.clip(1 + 0.3 * n_classes, 2.5, 7)))
        self.ax_, self.figure_ = ax, ax.figure
        colormap = pyplot().matplotlib.colors.ListedColormap(_SIDE_COLORS)
        self.im_ = ax.imshow(
            code, colormap, vmin=-1.5, vmax=1.5, aspect="auto", interpolation_stage="rgba"
        )
        if max(code.shape) <= _MOST_RULED_CELLS:
            ax.hlines(np.arange(0.5, n_classes - 1), -0.5, n_machines - 0.5, "white", lw=1)
            ax.vlines(np.arange(0.5, n_machines - 1), -0.5, n_classes - 0.5, "white", lw=1)
        ax.set(xlabel="Machine", ylabel="Class")
        ax.xaxis.set_major_locator(pyplot().MaxNLocator(integer=True, min_n_ticks=1))
        label_ticks(ax.yaxis, [shorten(label) for label in labels])
        if colorbar:
            key = ax.figure.colorbar(self.im_, ax=ax)
            key.set_ticks([-1, 0, 1], labels=["\N{MINUS SIGN}1", "left out", "+1"])
        return self
