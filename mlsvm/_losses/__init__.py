"""What each machine minimises, and its dual. Nothing here knows a solver.

``hinge``           the formulas for one margin error
``formulation``     what a row pays: a sum of hinges, or in a subclass such as ``crammer_singer``
                    and ``gensvm``, something else
``two_sided``       a two-class machine's losses, and its best intercept
``intercepts``      the centre of a joint machine's optimal intercepts
``flows``, ``free`` meet the constraint that those add, with the ``class_graph``
"""
