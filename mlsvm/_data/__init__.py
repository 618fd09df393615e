"""The caller's rows, dense or sparse, float32 or float64. Only this package reads their memory.

``rows``       the view of them, which ``row_loops`` multiplies with weights
``products``   the two sparse products, which kernels use too
``scores``     many rows times the weights of many outputs, on all threads
``centre``     a point to measure them from; and their ``variance``
``columns``    how sparse rows use their columns
``objects``    the rows of a callable kernel, which may be anything
"""

from mlsvm._native.cpu import loops_folder

__path__.append(loops_folder(__file__))
