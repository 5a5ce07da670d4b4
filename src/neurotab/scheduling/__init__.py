"""Where and when jobs run: threads, the time limit, checkpoints and Dask."""
