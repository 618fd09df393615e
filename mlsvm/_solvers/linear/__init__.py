"""The solvers for the linear kernel, which work on weights and never form a kernel matrix.

solve           the entry points, for `machines` of a reduction or a `joint_machine`
rounds          one problem: working sets, the `choice` of method, the duality gap
ascent          dual coordinate ascent
newton          Newton's method on the augmented Lagrangian, with `hessian` and `factor`
expansion       dual coefficients for the weights of a Newton solve that stopped early
lockstep_loops  a head start for machines that share sparse rows
hinges          the form of every problem, filled in by `two_class`, `many_class` and `row_losses`
sparse_columns  centres sparse rows, and drops their empty columns
design          a problem's rows, whose products with weights are in `row_loops`
"""

from mlsvm._native.cpu import loops_folder

__path__.append(loops_folder(__file__))
