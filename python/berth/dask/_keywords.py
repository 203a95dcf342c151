"""Turns the keywords of dask-cuda and `dask worker` into a Nanny's, and refuses what cannot work.

Dask would find most of these faults only in the worker, after the wait for a lease.
"""

import inspect
import string
from collections.abc import Callable, Mapping
from typing import Any

import dask
from dask.utils import parse_bytes, parse_timedelta
from distributed import Nanny, Worker
from distributed.comm import get_address_host_port, parse_address
from distributed.core import Server

from .._errors import Refused
from ._internals import Cluster, get_ip_interface, import_term, parse_ports

_NO_SPILLING = "berth's workers do not spill GPU memory"
_NO_UCX = "berth's workers talk over TCP or TLS, not UCX"

# These are accepted only when they are switched off.
CANNOT_HONOUR = {
    "device_memory_limit": f"{_NO_SPILLING}; drop it, or cap them with $gpu_mem",
    "jit_unspill": f"{_NO_SPILLING}; drop it",
    "log_spilling": f"{_NO_SPILLING}; drop it",
    "shared_filesystem": f"it is for JIT unspilling, and {_NO_SPILLING}; drop it",
    "enable_tcp_over_ucx": f"{_NO_UCX}; drop it",
    "enable_infiniband": f"{_NO_UCX}; drop it, and name the InfiniBand device in $interface",
    "enable_nvlink": f"{_NO_UCX}; drop it",
    "enable_rdmacm": f"{_NO_UCX}; drop it",
}
_SWITCHED_OFF = (None, False, "0", "auto", "default")

_LAST_PORT = 65535


class BadOption(Refused):
    """A refusal that can name options as keywords or as flags.

    In the template, `$keyword` is an option, and the other placeholders are given by name.
    """

    def __init__(self, template: str, **values: object) -> None:
        self._template, self._values = template, values
        super().__init__(self.spelled(lambda keyword: keyword))

    def spelled(self, spell: Callable[[str], str]) -> str:
        def fill(match: Any) -> str:
            name = match["named"] or match["braced"]
            return match[0] if name is None else str(self._values.get(name, spell(name)))

        return string.Template.pattern.sub(fill, self._template)


def _ports(ports: Any) -> list[int]:
    """Return an empty list if any port will do."""
    listed = [port for port in parse_ports(ports) if port]
    if not all(0 < port <= _LAST_PORT for port in listed):
        raise ValueError(ports)
    return listed


def _resources(given: str | Mapping[str, float]) -> dict[str, float]:
    if not isinstance(given, str):
        return dict(given)
    pairs = (item.partition("=") for item in given.replace(",", " ").split())
    return {name: float(amount) for name, _, amount in pairs}


def _memory_limit(limit: object) -> None:
    if isinstance(limit, str) and limit != "auto":
        parse_bytes(limit)


def _host_and_port(address: str) -> tuple[str, int]:
    host, port = get_address_host_port(address, strict=True)
    return host, port


_READERS: dict[str, tuple[Callable[[Any], object], str]] = {
    "resources": (_resources, "DISK=2,LICENCE=1"),
    "memory_limit": (_memory_limit, "8GB, 0.25 or auto"),
    "death_timeout": (parse_timedelta, "60 or 1m"),
    "lifetime": (parse_timedelta, "90m"),
    "lifetime_stagger": (parse_timedelta, "5m"),
    "worker_port": (_ports, "9000 or 9000:9100"),
    "port": (_ports, "9000 or 9000:9100"),
    "listen_address": (_host_and_port, "tcp://0.0.0.0:9000"),
    "contact_address": (_host_and_port, "tcp://gpu1:9000"),
}

_CONFLICTS = (
    ("host", "interface"),
    ("listen_address", "host"),
    ("listen_address", "interface"),
    ("listen_address", "worker_port"),
)


def _drop_switched_off(options: dict[str, Any]) -> None:
    for name, reason in CANNOT_HONOUR.items():
        if options.pop(name, None) not in _SWITCHED_OFF:
            raise BadOption(f"cannot honour ${name}: {reason}")
    if str(protocol := options.get("protocol")).startswith("ucx"):
        raise BadOption(f"cannot honour $protocol=$given: {_NO_UCX}; drop it", given=protocol)


def _check_values(options: dict[str, Any]) -> None:
    for name, (read, example) in _READERS.items():
        try:
            if options.get(name):
                read(options[name])
        except (ValueError, TypeError, KeyError, IndexError):
            template = f"${name} cannot read $given; write it as {example}"
            raise BadOption(template, given=repr(options[name])) from None
    for one, other in _CONFLICTS:
        if options.get(one) and options.get(other):
            raise BadOption(f"${one} and ${other} each say where to listen; give one")
    if options.get("contact_address") and not (
        options.get("listen_address") or options.get("worker_port")
    ):
        raise BadOption("$contact_address needs a fixed port behind it; add $listen_address")
    try:
        if options.get("interface"):
            get_ip_interface(options["interface"])
    except ValueError as error:
        raise BadOption("cannot use $interface: $error", error=error) from None


def _worker_class(given: Any) -> Any:
    try:
        found = import_term(given) if isinstance(given, str) else given
    except (ImportError, AttributeError, ValueError) as error:
        template = "cannot import $worker_class $given ($error); write it as package.module.Class"
        raise BadOption(template, given=given, error=error) from None
    if isinstance(found, type) and issubclass(found, Nanny):
        raise BadOption("$worker_class cannot be a Nanny, as berth has its own; give a Worker")
    if not callable(found):
        raise BadOption("$worker_class $given is not a class; give a Worker", given=given)
    return found


def _check_names(options: dict[str, Any]) -> None:
    classes = Nanny, Worker, Server, options.get("worker_class") or Worker
    known = {name for cls in classes for name in inspect.signature(cls).parameters}
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")


def listening(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that put `listen_address` into effect. A Nanny itself ignores it."""
    if not (address := options.get("listen_address")):
        return {}
    host, port = _host_and_port(address)
    return {
        "host": f"[{host}]" if ":" in host else host,
        "worker_port": port,
        "contact_address": options.get("contact_address") or address,
    }


def for_nanny(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check a worker's keywords, less those of its lease and of RAPIDS, and translate them."""
    options = dict(given)
    _drop_switched_off(options)
    _check_values(options)
    if prefix := options.pop("dashboard_prefix", None):
        options["http_prefix"] = prefix
    if options.get("worker_class"):
        options["worker_class"] = _worker_class(options["worker_class"])
    _check_names(options)
    options["resources"] = _resources(options.get("resources") or {})
    options |= listening(options)
    if nanny_ports := _ports(options.get("port")):
        # A nanny chooses its port first, so it must leave the workers' ports for last.
        wanted = set(_ports(options.get("worker_port")))
        options["port"] = sorted(nanny_ports, key=lambda port: port in wanted)
    return options


def check_ports(options: Mapping[str, Any], count: int) -> None:
    """Refuse a Nanny's keywords unless `count` workers can all listen."""
    for name in "listen_address", "contact_address":
        if options.get(name) and count > 1:
            raise BadOption(
                f"${name} is for one worker, but {count} would start; "
                "give a range in $worker_port instead, or choose one GPU in $devices"
            )
    workers, nannies = _ports(options.get("worker_port")), _ports(options.get("port"))
    for name, ports in ("worker_port", workers), ("port", nannies):
        if 0 < len(ports) < count:
            raise BadOption(
                f"${name} has too few ports for {count} workers; "
                f"give a range such as {min(ports)}:{min(ports) + count - 1}"
            )
    if workers and nannies and len({*workers, *nannies}) < 2 * count:
        raise BadOption(
            f"$worker_port and $port need {2 * count} different ports between them; widen a range"
        )


def scheduler_address(scheduler: Any, options: Mapping[str, Any]) -> Any:
    """Return the address that a Nanny will use, or None if it will read a scheduler file."""
    if options.get("scheduler_file"):
        return None
    address = scheduler.scheduler_address if isinstance(scheduler, Cluster) else scheduler
    if not (address := address or dask.config.get("scheduler-address", None)):
        raise BadOption("give the scheduler's address, such as tcp://head:8786, or $scheduler_file")
    if isinstance(address, str) and parse_address(address)[0].startswith("ucx"):
        raise Refused(f"cannot join {address}: {_NO_UCX}; start the scheduler with one of those")
    return address
