"""Client.fetch, which is berth_fetch() of the C API."""

from pathlib import Path

import berth
import pytest


def test_fetch_returns_the_folder_and_logs_notices(client, caplog):
    id = client.sweep({"n": [1, 2]}, ["sh", "-c", "echo {n} > $BERTH_JOB_DIR/n"], hold=True)
    with pytest.raises(berth.Refused, match="has not started"):
        client.fetch("1.1")
    client.release("1.2")
    assert client.wait("1.2")
    assert client.fetch(id) == Path("berth-1")
    assert Path("berth-1/1.2/n").read_text() == "2\n"
    assert caplog.messages == ["left out 1 job that had not started"]
    assert (client.fetch("1.2", b"odd\xff") / "n").read_text() == "2\n"
    assert client.job("1.2").dask is None
