"""A joint machine with any kernel, by block coordinate ascent on the dual of its formulation.

``solve_joint``   each set of costs in turn, with one cache
``rounds``        one problem: pick rows, have them improved, meet the intercept's constraint
``block_ascent``  sweeps over those rows, whose steps stay within a ``subset`` of a ``dual_point``
"""
