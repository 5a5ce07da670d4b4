"""All that we take from Dask beyond its public interface, which has no way to do these."""

from concurrent.futures import CancelledError
from typing import Any


def fetched(client: Any, key: str) -> Any:
    """A value from the cluster. `Client.gather` can wait for ever for one that has been lost."""
    found = client.sync(client.scheduler.gather, keys=[key])
    if found["status"] != "OK":
        raise CancelledError(key)
    return found["data"][key]


def is_cancelled(worker: Any, key: str) -> bool:
    """Whether nobody waits any more for this running task. Dask itself lets it run to its end."""
    return bool(worker.state.tasks[key].state == "cancelled")


def threads_of(worker: Any) -> int:
    return int(worker.state.nthreads)


def scheduler_lead(worker: Any) -> float:
    """The scheduler's clock, less this worker's."""
    return float(worker.scheduler_delay)


def joblib_client() -> Any:
    """The client of the backend that joblib is configured for, if that is Dask."""
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)
