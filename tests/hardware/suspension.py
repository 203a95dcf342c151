"""Whether an ordinary user can suspend a process's GPU state to host RAM, and restore it.

Any answer is a result. A call may hang and a failure may ruin the process, so the calls are made by
one child and to another, and both are killed at the end.
"""

import os
import re
from pathlib import Path

from hardware_rig import GIB, MIB, UNGUARDED, command

NOBODY = 65534
RUNNING, LOCKED, CHECKPOINTED = range(3)
STATE_AFTER = {"Lock": LOCKED, "Checkpoint": CHECKPOINTED, "Restore": LOCKED, "Unlock": RUNNING}
ERRORS = {
    2: "out of memory",
    304: "an operating system error",
    401: "the wrong state",
    600: "not ready, or timed out",
    800: "not permitted",
    801: "not supported",
}
LOCK_SECONDS = 5


def resident(pid):
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def suspend_and_restore(berth, gpu, holder, controller, pid, patience, row):
    """Adds figures to the row, and returns the verdict."""
    if not controller.report().has_calls:
        return "the driver lacks the calls, which need version 570"
    on_card, in_ram = berth.used_on(gpu), resident(pid)
    for name, state in STATE_AFTER.items():
        if not controller.answers_within(patience):
            return f"{name} did not return within {patience:.0f} s"
        call = controller.report()
        if call.error:
            return f"{name} gave error {call.error} ({ERRORS.get(call.error, 'undocumented')})"
        if call.state != state:
            return f"{name} left the state {call.state}, not {state}"
        row[f"{name.lower()}_seconds"] = round(call.seconds, 3)
        if state == CHECKPOINTED:
            row["left_card_mib"] = (on_card - berth.used_on(gpu)) // MIB
            row["entered_ram_mib"] = (resident(pid) - in_ram) // MIB
    if not holder.answers_within(patience):
        return "the process stayed blocked after Unlock"
    if not holder.report().intact:
        return "the process came back with other bytes"
    return "works" if row["left_card_mib"] >= row["size_mib"] else "the memory stayed on the card"


def try_as(berth, gpu, uid, size, patience):
    row = {"user": "root" if uid == 0 else "ordinary", "size_mib": size // MIB}
    berth.await_idle(gpu)
    holder = berth.start([*UNGUARDED, "--grace", "1s"], "checkpoint.hold", uid, size)
    started, controller = holder.report(), None
    try:
        if started.error:
            return row | {"verdict": f"this user cannot start CUDA: {started.error}"}
        words = command("checkpoint.control", uid, started.pid, LOCK_SECONDS * 1000)
        controller = berth.spawn(words, berth.env | started.env)
        row["persistence_mode"] = started.persistence_mode
        try:
            verdict = suspend_and_restore(
                berth, gpu, holder, controller, started.pid, patience, row
            )
        except (AssertionError, OSError) as error:
            verdict = f"a process was lost: {str(error).splitlines()[0]}"
        return row | {"verdict": verdict}
    finally:
        if controller:
            controller.process.kill()
        berth("cancel", "--all", check=False)
        berth("wait", "--all", check=False)


def measure(berth, gpu, quick):
    size = 64 * MIB if quick else 2 * GIB
    patience = LOCK_SECONDS + 1 if quick else 30 + 2 * size / GIB
    # Root is tried only to tell a lack of permission from a lack of support.
    for uid in (NOBODY, 0) if os.geteuid() == 0 else (os.geteuid(),):
        yield (row := try_as(berth, gpu, uid, size, patience))
        if row["verdict"] == "works":
            return
