"""A progress bar for futures."""

import queue
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

# tqdm skips updates that come close together, and would show a stale count through a long task.
_REFRESH_SECONDS = 0.5


def progress(futures: Iterable[Future[Any]], **tqdm_options: Any) -> None:
    """Wait for the futures, with a bar in the terminal or notebook that also counts the failures.

    It raises none of their exceptions. Other arguments, such as `desc`, go to tqdm.
    """
    # Here, so that no worker pays for the import.
    from tqdm.auto import tqdm

    unfinished = set(futures)
    ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in unfinished:
        future.add_done_callback(ended.put)
    troubles: dict[str, int] = {}
    with tqdm(**{"total": len(unfinished), "unit": "task", **tqdm_options}) as bar:
        while unfinished:
            try:
                future = ended.get(timeout=_REFRESH_SECONDS)
            except queue.Empty:
                bar.refresh()
                continue
            unfinished.remove(future)
            if future.cancelled() or future.exception() is not None:
                trouble = "cancelled" if future.cancelled() else "failed"
                troubles[trouble] = troubles.get(trouble, 0) + 1
                bar.set_postfix(troubles, refresh=False)
            bar.update()
