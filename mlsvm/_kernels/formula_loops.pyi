from enum import IntEnum

class Shape(IntEnum):
    IDENTITY = 0
    POWER = 1
    TANH = 2
    EXPONENTIAL = 3
