from enum import IntEnum

class Status(IntEnum):
    CONVERGED = 0
    REACHED_MAX_ITER = 1
    REACHED_MAX_TIME = 2
    STALLED = 3
    INSEPARABLE = 4
    NEEDS_FLOAT64 = 5
    RUNNING = 6
