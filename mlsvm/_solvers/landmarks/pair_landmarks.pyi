from mlsvm._solvers.problem import Problem
from mlsvm._typing import Indices

def landmarks_of_pairs(problem: Problem) -> tuple[Indices, Indices]: ...
