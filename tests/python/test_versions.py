"""A library that has changed a private interface is named on import, not in the middle of work."""

import sys

import pytest

FORGETFUL_CLOUDPICKLE = """
import cloudpickle

class Pickler(cloudpickle.Pickler):
    def dump(self, value):
        super().dump(value)
        self.globals_ref.clear()

cloudpickle.Pickler = Pickler
"""

FUTURE_WITH_ANOTHER_STATE = """
from concurrent.futures import Future

Future.set_running_or_notify_cancel = lambda self: setattr(self, "_started", True)
Future.cancel = lambda self: not hasattr(self, "_started")
"""


@pytest.mark.parametrize(
    ("change", "interface"),
    [(FORGETFUL_CLOUDPICKLE, "Pickler.globals_ref"), (FUTURE_WITH_ANOTHER_STATE, "Future._state")],
    ids=["cloudpickle", "futures"],
)
def test_a_changed_interface_is_named(rig, change, interface):
    message = rig.run(sys.executable, "-c", f"{change}\nimport berth", code=1).stderr
    assert f"has changed {interface}, which berth relies on; upgrade berth-gpu" in message


def test_the_lean_future_is_used_only_where_it_matches_the_standard_one(rig):
    report = "from berth._future import Future, new_future; print(new_future is Future)"
    change = """
from concurrent.futures import Future
initialize = Future.__init__
Future.__init__ = lambda self: initialize(self) or setattr(self, "_extra", 0)
"""
    assert rig.run(sys.executable, "-c", report).stdout == "False\n"
    assert rig.run(sys.executable, "-c", change + report).stdout == "True\n"
