"""A progress bar for futures."""

import queue
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

# tqdm skips updates that come close together. Without a refresh, it would show a stale count for
# the whole of a long task.
_REFRESH_SECONDS = 0.5


def progress(futures: Iterable[Future[Any]], **tqdm_options: Any) -> None:
    """Wait for the futures, and show a bar in the terminal or notebook.

    The bar also counts the tasks that failed or were cancelled. Their exceptions are not raised.
    Other arguments, such as `desc`, go to tqdm.
    """
    # Workers import this module too, and must not spend time on importing tqdm.
    from tqdm.auto import tqdm

    unfinished = set(futures)
    ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in unfinished:
        future.add_done_callback(ended.put)
    counts: dict[str, int] = {}
    with tqdm(**{"total": len(unfinished), "unit": "task", **tqdm_options}) as bar:
        while unfinished:
            try:
                future = ended.get(timeout=_REFRESH_SECONDS)
            except queue.Empty:
                bar.refresh()
                continue
            unfinished.remove(future)
            if future.cancelled() or future.exception() is not None:
                outcome = "cancelled" if future.cancelled() else "failed"
                counts[outcome] = counts.get(outcome, 0) + 1
                bar.set_postfix(counts, refresh=False)
            bar.update()
