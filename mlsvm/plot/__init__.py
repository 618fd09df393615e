"""Pictures of fitted models, in the style of scikit-learn's displays.

Each class draws with ``from_estimator``, keeps what it computed and drew as attributes, and can
draw again with ``plot``. Drawing needs matplotlib: ``pip install "mlsvm[plot]"``.
"""

from mlsvm.plot._code_matrix import CodeMatrixDisplay
from mlsvm.plot._dag import DAGDisplay
from mlsvm.plot._heatmap import SearchHeatmapDisplay
from mlsvm.plot._regions import DecisionRegionDisplay

__all__ = ["CodeMatrixDisplay", "DAGDisplay", "DecisionRegionDisplay", "SearchHeatmapDisplay"]
