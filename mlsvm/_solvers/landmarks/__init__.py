"""Hold a kernel machine's weights to the span of a few points, which makes its problem linear.

``choosing``         where the landmarks lie
``pair_landmarks``   which of them each pair of classes uses
``solve_landmarks``  maps the rows for the linear solver, or has them streamed; start here
``small_pairs``      does the former for each pair, without the GIL
``own_values``       what streamed pairs share
"""
