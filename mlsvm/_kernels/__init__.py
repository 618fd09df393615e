"""Kernel values, from the user's array to a solver's gradient or a model's scores.

``kernel``     the table of built-in kernels, whose functions are in ``formula_loops``
``basis``      a kernel with its reference rows, which checks a custom one's ``symmetry``
``prepared``   rows centred, scaled and multiplied: ``dense_rows``, ``sparse_rows``
``gram``       blocks of kernel values from a formula, an array or a callable; or ``whole_gram``
``matrix``     what a solver sees: a working set's Gram matrix, and products; with ``cache``
               and ``pair_matrix``, which shares rows among the machines of all pairs
``expansion``  a fitted model's scores; with ``evaluation``

Precision is a run-time flag, ``single``. Buffers are untyped until they reach the ``*_loops``
modules, which hold each loop once for float32 and float64. A block's rows are its *sources* and
its columns its *targets*; loops run along the targets.
"""

from mlsvm._native.cpu import loops_folder

__path__.append(loops_folder(__file__))
