"""Kernel values: rows in any storage, Gram blocks, the cache, and evaluating an expansion."""

from mlsvm._native.cpu import loops_folder

__path__.append(loops_folder(__file__))
