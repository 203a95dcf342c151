"""Turns the three TLS options into Dask's Security, for a worker or for a client."""

import os
from collections.abc import Mapping
from typing import Literal

from distributed import Security
from distributed.comm import parse_address

from ._keywords import BadOption

KEYWORDS = ("tls_ca_file", "tls_cert", "tls_key")

Role = Literal["worker", "client"]


def _attributes(role: Role) -> dict[str, str]:
    return dict(zip(KEYWORDS, ("tls_ca_file", f"tls_{role}_cert", f"tls_{role}_key"), strict=True))


def _is_complete(settings: Security, role: Role) -> bool:
    try:
        return bool(settings.get_connection_args(role)["ssl_context"])
    except OSError as error:
        template = "$tls_ca_file, $tls_cert and $tls_key must be matching PEM files ($error)"
        raise BadOption(template, error=error) from None


def security(files: Mapping[str, str], address: str | None, role: Role) -> Security:
    """Dask's own settings supply the files that are not given."""
    for keyword, path in files.items():
        if not os.access(path, os.R_OK):
            raise BadOption(f"cannot read ${keyword} $path; mend the path", path=path)
    if files and address and parse_address(address)[0] == "tcp":
        template = (
            f"${next(iter(files))} is for TLS, which $given is not; write it as tls://HOST:PORT"
        )
        raise BadOption(template, given=address)
    given = {_attributes(role)[keyword]: path for keyword, path in files.items()}
    settings = Security(require_encryption=True if files else None, **given)
    if files and not _is_complete(settings, role):
        raise BadOption("TLS needs both $tls_ca_file and $tls_cert; add the one that is missing")
    if (address or "").startswith("tls://") and not _is_complete(settings, role):
        raise BadOption("a tls:// address needs $tls_ca_file, $tls_cert and $tls_key; add them")
    return settings


def absolute_files(settings: Security, role: Role) -> dict[str, str]:
    """Return the files of these settings, for a process that has another working folder."""
    values = {keyword: getattr(settings, name) for keyword, name in _attributes(role).items()}
    return {k: os.path.abspath(path) for k, path in values.items() if path and os.path.isfile(path)}
