"""Asks a cluster's machines whether they can run a submission, before it is queued.

src/client/cluster.c starts this process, and reads its answer.
"""

import asyncio
import functools
import ipaddress
import json
import os
import time
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed.comm import get_address_host, parse_address

from .. import _native
from .._errors import Error, Refused
from . import _code, _command_line, _link, _tls
from ._link import Link, Machine

_ANSWER_FD = 3

# A machine that takes longer than this does not hold up the submission.
_PATIENCE_SECONDS = 10

_MOST_NAMED = 6

Json = dict[str, Any]


def _name(hosts: list[str]) -> str:
    names = sorted(set(hosts))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _is_exposed(address: str) -> bool:
    host = get_address_host(address)
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    return parse_address(address)[0] == "tcp" and not is_loopback


async def _find_machines(link: Link) -> None:
    """A user who has told Dask not to wait for workers for ever wants the same of us."""
    timeout = dask.config.get("distributed.scheduler.no-workers-timeout", None)
    deadline = time.monotonic() + (parse_timedelta(timeout) or 0)
    while True:
        if greetings := await link.discover():
            await asyncio.wait(greetings, timeout=_PATIENCE_SECONDS)
        if link.machines or not timeout:
            return
        if time.monotonic() >= deadline:
            raise Error(
                f"no worker could take a job for {timeout}; start some with "
                f"'berth worker --sweeps {link.address}'"
            )
        await asyncio.sleep(min(1, deadline - time.monotonic()))


async def _ask(link: Link, machine: Machine, submission: Json) -> Json:
    call, code = functools.partial(link.call, machine.address), submission["code"]
    answer = {"host": machine.host, **await call("survey", submission)}
    answer["has_code"] = await _code.is_there(call, code)
    if not answer["has_code"] and not code.get("archive"):
        answer.setdefault("refusal", _code.why_unsendable(code))
    return answer


def _summarise(answers: list[Json], code: Json, absolute: str | None) -> Json:
    able = [answer for answer in answers if "refusal" not in answer]
    with_gpus = [answer for answer in able if answer["lease"] != "cpu"]
    by_refusal: dict[str, list[str]] = {}
    for answer in answers:
        if answer not in (with_gpus or able):
            by_refusal.setdefault(answer.get("refusal", "it has no GPU"), []).append(answer["host"])
    refusals = [f"on {_name(hosts)}: {refusal}" for refusal, hosts in by_refusal.items()]
    if answers and not able:
        raise Refused(f"no machine can run this; {refusals[0]}")

    notices = [f"nothing will run {refusal}" for refusal in refusals]
    if able and not with_gpus:
        notices += able[0]["notices"]
    able = with_gpus or able
    if lacking := [answer["host"] for answer in able if not answer["has_code"]]:
        left_out = f"; it leaves out {code['left_out']}" if code["left_out"] else ""
        notices.append(
            f"a snapshot of the code goes to {_name(lacking)}, and new files with relative paths "
            f"stay in it there{left_out}"
        )
        if absolute:
            notices.append(f"{absolute} may be missing or old there; use a relative path")
    return {
        "cpu_only": bool(able and not with_gpus),
        "at_once": sum(answer["at_once"] for answer in able),
        "limited_by": (able and able[0]["limited_by"]) or "the lack of machines",
        "notices": notices,
    }


async def _survey(settings: Json) -> Json:
    address, submission = settings["address"], settings["submission"]
    async with _link.connect(address, settings["tls"]) as link:
        await _find_machines(link)
        asking = [asyncio.create_task(_ask(link, it, submission)) for it in link.machines.values()]
        if asking:
            await asyncio.wait(asking, timeout=_PATIENCE_SECONDS)
        answers = [task.result() for task in asking if task.done() and not task.exception()]
        survey = _summarise(answers, submission["code"], settings["absolute"])
        survey["notices"] += link.problems.values() if asking else [link.why_no_machine()]
    if _is_exposed(address):
        survey["notices"].append(
            f"{address} is not encrypted, so anyone who reaches it can run commands as the user "
            "of its workers; use a tls:// address, with --tls-ca-file, --tls-cert and --tls-key"
        )
    security = _tls.security(settings["tls"], address, "client")
    encrypted = address.startswith("tls://")
    return survey | {"tls": _tls.absolute_files(security, "client") if encrypted else {}}


async def _main(settings: Json) -> None:
    # The writing end of a pipe counts as readable once its reader, the submitter, has gone.
    asyncio.get_running_loop().add_reader(_ANSWER_FD, os._exit, 1)
    try:
        answer = await _survey(settings)
    except Error as error:
        answer = {"error": _command_line.describe(error), "refused": isinstance(error, Refused)}
    with open(_ANSWER_FD, "wb") as pipe:
        pipe.write(_native.encode_json(answer))
    os._exit(0)  # The submitter waits for this process, and Python is slow to exit.


def main(settings: str) -> int:
    asyncio.run(_main(json.loads(settings)))
    return 0
