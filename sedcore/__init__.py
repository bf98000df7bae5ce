"""The library: arrays and tables in, arrays and tables out. It needs neither Prefect nor Dask."""
