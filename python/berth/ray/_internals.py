"""Every use of Ray's private or undocumented interfaces."""

from pathlib import Path

import ray

from .._versions import require


def in_worker() -> bool:
    """Whether Ray started this process for tasks or an actor. A driver has no resources."""
    return bool(ray.is_initialized() and ray.get_runtime_context().worker.mode == ray.WORKER_MODE)


def session_folder() -> Path:
    """Return the folder in which this node keeps the logs and sockets of the running Ray."""
    return Path(ray.get_runtime_context().worker.node.get_session_dir_path())


def _context_has_worker() -> bool:
    worker = object()
    return ray.runtime_context.RuntimeContext(worker).worker is worker


require(
    "Ray",
    ray.__version__,
    {
        "RuntimeContext.worker": _context_has_worker,
        "WORKER_MODE": lambda: hasattr(ray, "WORKER_MODE"),
        "Worker.mode": lambda: hasattr(ray._private.worker.global_worker, "mode"),
        "Worker.node": lambda: hasattr(ray._private.worker.global_worker, "node"),
        "Node.get_session_dir_path": lambda: callable(ray._private.node.Node.get_session_dir_path),
    },
)
