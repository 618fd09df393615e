"""The joint machines: Crammer-Singer, Weston-Watkins, Lee-Lin-Wahba and GenSVM.

`formulation` states the four problems and `row_steps` solves each for one row; nothing else
tells them apart. `intercepts` settles what the optimum leaves open, and `free` and `flows` meet the
constraint that intercepts add.
"""
