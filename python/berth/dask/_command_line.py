"""Turns the command line of `berth worker` into keywords.

src/cli/commands/worker.c lists the options that have an effect, and has parsed them. The remaining
words are read here: the address, switches that berth refuses or that repeat a default, and the
arguments of a preload.
"""

import logging
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any
from unittest import mock

import click
import dask

from .._errors import Error, Refused
from . import _tls
from ._internals import load_preload, silence_logging_cmgr
from ._keywords import CANNOT_HONOUR, BadOption
from ._rapids import Rapids

# The keyword of any other flag is its name with underscores.
_KEYWORDS = {
    "address": "scheduler",
    "nanny-port": "port",
    "enable-jit-unspill": "jit_unspill",
    "set-rmm-allocator-for-libs": "rmm_allocator_external_lib_list",
}
_SWITCHES = {"dashboard", "lifetime_restart", "nanny", *Rapids.switches(), *CANNOT_HONOUR}
_WHOLE_NUMBERS = ("nworkers", "nthreads", "cudf_spill_stats")
_START_METHODS = ("spawn", "fork", "forkserver")


def _flag_of(keyword: str) -> str:
    flags = {keyword: flag for flag, keyword in _KEYWORDS.items()}
    return "--" + flags.get(keyword, keyword.replace("_", "-"))


def describe(error: Error) -> str:
    """Return an error's message, with any options in it spelled as flags."""
    return error.spelled(_flag_of) if isinstance(error, BadOption) else str(error)


def _keyword_of(flag: str) -> str:
    return _KEYWORDS.get(flag, flag.replace("-", "_"))


def _switch(word: str) -> tuple[str, bool] | None:
    """Return the keyword that a word switches on or off, if there is one."""
    flag = word.removeprefix("--")
    positive = re.sub("^disable-", "enable-", flag.removeprefix("no-"))
    keyword = _keyword_of(positive)
    return (keyword, flag == positive) if flag != word and keyword in _SWITCHES else None


def _take_switches(words: list[str], options: dict[str, Any]) -> list[str]:
    """Put the switches among the words into the options, and return the other words."""
    for word in words:
        if switch := _switch(word):
            keyword, on = switch
            if options.setdefault(keyword, on) != on:
                raise Refused(f"{word} contradicts another option; give only one of the two")
    return [word for word in words if not _switch(word)]


def _preloads(given: str | list[str]) -> list[str]:
    """Split lists of names. A preload may also be a URL or a script's text, with its own commas."""
    names = []
    for text in [given] if isinstance(given, str) else given:
        is_list = re.fullmatch(r"[^():=;]*", text) and "import " not in text
        names += text.split(",") if is_list and not os.path.exists(text) else [text]
    return names


def _preload_commands(names: list[str]) -> dict[str, click.Command]:
    """Return the `dask_setup` of each preload that takes arguments."""
    commands = {}
    for name in names:
        try:
            # This process holds no lease, so the import must find no GPU.
            with (
                mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""),
                silence_logging_cmgr(logging.WARNING),
            ):
                module = load_preload(name)
        except Exception as error:
            raise Refused(f"cannot load --preload {name} to check its arguments: {error}") from None
        if isinstance(setup := getattr(module, "dask_setup", None), click.Command):
            commands[name] = setup
    return commands


def _check_preload_arguments(
    words: list[str], preloads: list[str], refusals: Mapping[str, str]
) -> None:
    """Refuse words that no preload takes. A worker would silently ignore them."""
    commands = _preload_commands(preloads)
    if not commands:
        if option := next((word for word in words if word.startswith("-")), None):
            raise Refused(refusals[option])
        raise Refused(f"unexpected {words[0]!r}; give one address, and no other argument")
    for name, command in commands.items():
        try:
            command.make_context(name, list(words))
        except click.ClickException as error:
            cause = error.format_message()
            raise Refused(
                f"neither berth nor --preload {name} takes {shlex.join(words)}: {cause}"
            ) from None


def _choose_start_method(method: str) -> None:
    if method not in _START_METHODS:
        raise Refused(f"--multiprocessing-method must be one of {', '.join(_START_METHODS)}")
    dask.config.set({"distributed.worker.multiprocessing-method": method})


def read(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of a CUDAWorker. --multiprocessing-method goes into Dask's settings."""
    options = {_keyword_of(flag): value for flag, value in flags.items()}
    pairs = options.pop("words", [])
    words = [word for word, _ in pairs]
    if options.pop("no_dashboard", False):
        options["dashboard"] = False
    words = _take_switches(words, options)
    if not options.pop("nanny", True):
        raise Refused(
            "cannot honour --no-nanny: a nanny must replace a worker that leaks GPU memory; drop it"
        )
    if words and not words[0].startswith("-"):
        options["scheduler"] = words.pop(0)
    if "preload" in options:
        options["preload"] = _preloads(options["preload"])
    if words:
        _check_preload_arguments(words, options.get("preload", []), dict(pairs))
        options["preload_argv"] = words
    if "scheduler" in options and "scheduler_file" in options:
        raise Refused("give either the scheduler's address or --scheduler-file, and not both")

    for keyword in options.keys() & _WHOLE_NUMBERS:
        options[keyword] = int(options[keyword])
    files = {keyword: options.pop(keyword) for keyword in _tls.KEYWORDS if keyword in options}
    security = _tls.security(files, options.get("scheduler"), "worker")
    if files:
        options["security"] = security
    if "multiprocessing_method" in options:
        _choose_start_method(options.pop("multiprocessing_method"))
    return options
