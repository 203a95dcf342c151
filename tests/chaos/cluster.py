"""A storm on a head and two machines. It also strikes the relay, the workers and the scheduler."""

import time

from rig import FINAL, until

from chaos.audit import audit_machine
from chaos.storm import Storm

# Python takes seconds to come back, so half of the blows to it wait until jobs have run again.
CALM_DIARY_BYTES = 600
CALM_SECONDS = 15


class ClusterStorm(Storm):
    TARGETS = ("daemon",) * 12 + ("keeper", "probe", "job")
    HEAD_TARGETS = ("daemon",) * 8 + ("relay",) * 2 + ("client", "hook")
    STORIES_AT_ONCE = 5
    LONGEST_PAUSE = 0.2

    def __init__(self, lab, seed):
        self.lab, self.machines = lab, lab.add("gpu1", "gpu2", simulate="4x24G")
        super().__init__(lab.head, seed, lab.address)
        self.calm_until = 0, 0

    def strike_somewhere(self):
        self.strike(self.random.choice(self.machines), self.random.choice(self.TARGETS))
        size, now = (self.berth.cwd / "diary").stat().st_size, time.monotonic()
        if size < self.calm_until[0] and now < self.calm_until[1]:
            return
        self.calm_until = size + self.random.choice([0, CALM_DIARY_BYTES]), now + CALM_SECONDS
        draw = self.random.random()
        if draw < 0.88:
            self.strike(self.berth, self.random.choice(self.HEAD_TARGETS))
        elif draw < 0.98:
            self.replace_worker(self.random.choice(self.machines))
        else:
            self.lab.stop_scheduler()
            self.lab.start_scheduler()
            self.blows["scheduler", "SIGKILL"] += 1

    def replace_worker(self, machine):
        machine.worker.kill()
        with open(machine.folder / "errors", "a") as errors:
            machine.offer("--sweeps", self.lab.address, stderr=errors)
        self.blows["worker", "SIGKILL"] += 1

    def audit_machines(self):
        for machine in self.machines:
            until(lambda it=machine: set(it.states()) <= FINAL, "the machine's jobs to end")
        audit_machine(self.berth)
        for machine in self.machines:
            machine.worker.kill()
            audit_machine(machine)
