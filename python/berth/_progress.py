"""A progress bar for futures."""

import queue
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any


def progress(futures: Iterable[Future[Any]], **tqdm_options: Any) -> None:
    """Wait for the futures, with a bar in the terminal or notebook that also counts the failures.

    It raises none of their exceptions. Other arguments, such as `desc`, go to tqdm.
    """
    # Here, so that no worker pays for the import.
    from tqdm.auto import tqdm

    distinct = set(futures)
    ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    for future in distinct:
        future.add_done_callback(ended.put)
    troubles: dict[str, int] = {}
    with tqdm(**{"total": len(distinct), "unit": "task", **tqdm_options}) as bar:
        for _ in distinct:
            future = ended.get()
            if future.cancelled() or future.exception() is not None:
                trouble = "cancelled" if future.cancelled() else "failed"
                troubles[trouble] = troubles.get(trouble, 0) + 1
                bar.set_postfix(troubles, refresh=False)
            bar.update()
