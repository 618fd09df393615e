"""Solve a linear problem by passes over blocks of rows, which may be anywhere.

The rows may be on a cluster, on disk, or too many to map to their landmarks at once. A solver here
is a generator: it yields a question, and is sent the sum of every block's answer.

``solve_streamed``  lets many machines share each pass; start here
``posing``          one machine, from its rows' costs to its solution
``descent``         quasi-Newton steps on the smoothed loss, with the ``curvature`` of a sample
``gathering``       finishes with the linear solver, if few rows are support vectors
``attempt``         what those two share: one problem, its limits, and the best weights so far
``questions``       what a pass computes
``passes``          puts the questions to the blocks
"""
