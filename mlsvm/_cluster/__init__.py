"""Spread work over a Dask cluster."""
