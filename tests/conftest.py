"""Settings for the whole suite."""

import os

# xdist already runs one process per core. This is set before numpy or polars is imported, and
# workers and subprocesses inherit it. Tests of threading set their own counts.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("POLARS_MAX_THREADS", "1")
