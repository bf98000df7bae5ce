"""Prefect flows: short chains of tasks, run on Dask."""
