"""Measure mlsvm and its peers. Run from the top of a clone, on Debian or Ubuntu.

    pip install -e . -r benchmarks/requirements.txt
    python -m benchmarks kernel linear        some suites
    python -m benchmarks kernel -k letter     the problems whose name contains the text
    python -m benchmarks wide --alone         mlsvm without its peers, for tuning
    python -m benchmarks all --write          everything, with tables and chart for the manual

The exit status is 1 if mlsvm fails on a problem, or misses a published accuracy or a memory bound.
"""
