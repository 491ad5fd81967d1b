"""Connecting to the Dask cluster that `--scheduler` names."""

from collections.abc import Iterator
from contextlib import contextmanager

from metricframe.kernel import SettingError

CONNECT_TIMEOUT = 10
"""In seconds: enough for a running cluster, and short enough to report a wrong address soon."""


@contextmanager
def connect_cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work inside the block to the Dask scheduler at this address, if any."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise SettingError("--scheduler needs Dask: install metricframe's cluster extra.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT)
    except (OSError, ValueError) as error:
        raise SettingError(f"No Dask scheduler responds at {address}: {error}") from error
    with client, parallel_config(backend="dask"):
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
        except TimeoutError:
            raise SettingError(f"The Dask scheduler at {address} has no workers.") from None
        yield
