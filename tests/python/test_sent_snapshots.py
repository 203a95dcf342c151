"""The snapshots that a machine's worker places for a head's sweep."""

import json

from berth import _native
from test_snapshot import snapshots, write


def place_code(**members):
    request = {"op": "place-code", "code": {"version": "v1"}, **members}
    return _native.call_json("private_for_head", json.dumps(request).encode())["copy"]


def test_a_snapshot_that_a_head_sent_is_shared_and_then_forgotten(rig):
    write(rig.cwd, {"archive": b"[]\n600 0 2 /train.py\0hi"})
    copy = place_code(archive="archive")
    first, second = (rig.submit("--hold", "--", "true", cwd=copy) for _ in range(2))
    rig("rm", "--folders", first)
    assert place_code() == copy
    rig("rm", "--folders", second)
    assert not snapshots(rig) and place_code() is None
