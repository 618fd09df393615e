"""Kernel values, from the user's array to a solver's gradient or a model's scores.

``kernel``     the kernel's parameters, and ``gamma="scale"`` from the ``variance``
``basis``      a kernel with its reference rows; makes the Gram objects below
``objects``    the rows of a callable kernel; ``symmetry`` checks that, or a precomputed one
``rows``       rows less a ``centre``, scaled, and multiplied: ``dense_rows``, ``sparse_rows``
``gram``       blocks of kernel values from a formula, an array or a callable; or ``whole_gram``
``matrix``     what a solver sees: a working set's Gram matrix, and products; with ``cache``
               and ``pair_matrix``, which shares rows among the machines of all pairs
``expansion``  a fitted model's scores; with ``evaluation`` and ``sparse_product_loops``

Precision is a run-time flag, ``single``. Buffers are untyped until they reach the ``*_loops``
modules, which hold each loop once for float32 and float64. A block's rows are its *sources* and
its columns its *targets*; loops run along the targets.
"""

from mlsvm._native.cpu import loops_folder

__path__.append(loops_folder(__file__))
