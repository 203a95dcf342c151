"""What test_slurm_signals.py runs inside Slurm: `listen NAME`, and `follow`."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

WARNINGS = [
    signal.Signals[f"SIG{name}"] for name in ("USR1", "USR2", "HUP", "INT", "QUIT", "ALRM", "XCPU")
]


def listen(name):
    """Log each warning until the gate opens. The first line lists those that began masked."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, WARNINGS)
    masked = [
        each for each in WARNINGS if each in blocked or signal.getsignal(each) is signal.SIG_IGN
    ]
    with open(f"heard-{name}", "a", buffering=1) as log:
        print("masked:", *(each.name for each in masked), file=log)
        while not Path("gate").exists():
            if heard := signal.sigtimedwait(WARNINGS, 0.02):
                print(signal.Signals(heard.si_signo).name, file=log)


def start(*words, **options):
    return subprocess.Popen(["berth", *words], **options)


def await_handlers(process, name):
    """A program that has only just started cannot yet withstand a signal."""
    while True:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        status = dict(line.split(":", 1) for line in lines)
        if status["Name"].strip() == name and int(status["SigCgt"], 16) >> signal.SIGXCPU - 1 & 1:
            return
        time.sleep(0.01)


def await_file(name):
    while not Path(name).exists():
        time.sleep(0.01)


def drain(fd):
    while os.read(fd, 4096):
        pass


def follow():
    """Follow work in every way that berth offers, and write how each way ended."""
    import berth

    for each in WARNINGS:
        signal.signal(each, lambda *_: None)
    listener = [sys.executable, __file__, "listen"]
    share = ["--gpus", "0.25"]
    commands = {"sweep": start("sweep", *share, "name=trial", "--", *listener, "{name}")}
    await_file("heard-trial")
    terminal, screen = pty.openpty()
    threading.Thread(target=drain, args=[terminal], daemon=True).start()
    commands |= {
        "run": start("run", *share, "--", *listener, "run"),
        "waiting run": start("run", *share, "--after", "1", "--", "true"),
        "wait": start("wait", "1"),
        "logs": start("logs", "-f", "1.1"),
        "top": start("top", stdin=screen, stdout=screen, env=os.environ | {"TERM": "xterm"}),
    }
    with berth.Executor(1, gpus=0.25) as pool, berth.Executor(1, gpus=2) as waiting_pool:
        tasks = [pool.submit(listen, "task")]
        await_file("heard-task")
        await_file("heard-run")
        tasks.append(waiting_pool.submit(int))
        while len(berth.Client().jobs()) < 5:
            time.sleep(0.01)
        for name, process in commands.items():
            await_handlers(process, "berth-top" if name == "top" else "berth")
        with berth.acquire(gpus=0):
            Path("following").write_text(f"{commands['wait'].pid}\n")
            await_file("gate")
        tasks[0].result()
        pool.shutdown()
        tasks[1].result()
    os.write(terminal, b"q")
    codes = {name: process.wait() for name, process in commands.items()}
    states = [job.state for job in berth.Client().jobs()]
    Path("followed").write_text(json.dumps([codes, states]) + "\n")


if __name__ == "__main__":
    {"listen": listen, "follow": follow}[sys.argv[1]](*sys.argv[2:])
