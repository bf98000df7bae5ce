"""Running an operation's shards as Prefect tasks on Dask."""
