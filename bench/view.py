"""Measures how soon the live page draws 10,000 trials, and what an update then costs.

It needs Chromium and pytest. Each trial prints two curves of 100 steps, and one in 50 fails.
"""

import json
import statistics
import time
import urllib.request

from harness import BERTH, check_target, cpu_seconds, private_berth

from browser import Browser  # isort: skip; harness puts it on the path

LARGE, SMALL, RUNNING = 10_000, 400, 4
ROUNDS, UPDATES = 5, 5

PROGRAM = (
    'BEGIN { srand({n}); for (s = 1; s <= 100; s++) print "step:", s, "loss:", '
    '1 / s + rand() / 9 + {lr}, "acc:", 1 - 1 / s; exit {n} % 50 == 0 }'
)
# The last trials go on reporting, so that every update has something to say.
SCRIPT = """test $(({n} + %d)) -le %d && exec awk "$0"
    s=0; while sleep 0.2; do s=$((s + 1)); echo "step: $s loss: $((999 - s)) acc: 0"; done"""

# The frame after the one in which the condition first holds has been painted.
PAINTED = """new Promise((resolve) => {
  const check = () => requestAnimationFrame(%s ? () => resolve(performance.now()) : check);
  check();
})"""
RANKED = "!byId('answer').hidden"
CURVES = "data?.trials[0]?.curves"
REDRAW = "(() => { const t = performance.now(); showSweep(); return performance.now() - t; })()"


def run_sweep(berth, trials):
    settings = trials // 2
    script = SCRIPT % (RUNNING // 2, settings)
    params = [f"n=range:1:{settings}", "lr=0.1,0.01"]
    berth.sweep("--gpus", "1/4", *params, "--", "sh", "-c", script, PROGRAM)
    while (counts := berth.show(1)["counts"])["queued"] or counts["running"] > RUNNING:
        time.sleep(0.2)


def measure_updates(berth, server, address):
    """Return the kB and the milliseconds of CPU that an update takes in the server and daemon."""
    pids = server.pid, berth.daemon_pid()
    with urllib.request.urlopen(address.replace("?", "sweep?")) as stream:
        events = (line for line in stream if line.strip())
        for _ in range(4):  # By then the browser's stream has ended.
            next(events)
        before = cpu_seconds(*pids)
        updates = [next(events) for _ in range(UPDATES)]
        seconds = cpu_seconds(*pids) - before
    assert all(len(json.loads(update[len("data: ") :])["trials"]) == RUNNING for update in updates)
    return sum(map(len, updates)) / UPDATES / 1e3, seconds / UPDATES * 1e3


def measure_drawing(browser, address):
    """Return the seconds until the ranking is painted, and until the curves are."""
    browser.open(address).wait("typeof showSweep === 'function'")
    return [browser.value(PAINTED % condition) / 1e3 for condition in (RANKED, CURVES)]


def measure_round(berth, browser):
    """The browser is running already, so it asks as soon as the address has been printed."""
    server = berth.start(BERTH, "view", "--no-open", 1, "--min", "loss")
    address = server.stdout.readline().strip()
    figures = measure_drawing(browser, address)
    browser.open("about:blank")
    figures += measure_drawing(browser, address)
    figures.append(statistics.median(browser.value(REDRAW) for _ in range(5)))
    browser.open("about:blank")
    figures += measure_updates(berth, server, address)
    assert not browser.problems, browser.problems
    server.terminate()
    return figures


def measure(trials):
    with private_berth() as berth, Browser(berth) as browser:
        run_sweep(berth, trials)
        rounds = [measure_round(berth, browser) for _ in range(ROUNDS)]
    *seconds, redraw, size, cpu = map(statistics.median, zip(*rounds, strict=True))
    print(f"  {trials} trials")
    print("    at first: the ranking in {:.2f} s, the curves in {:.2f} s".format(*seconds[:2]))
    print("    again: the ranking in {:.2f} s, the curves in {:.2f} s".format(*seconds[2:]))
    print(f"    an update: {size:.1f} kB, {cpu:.1f} ms of CPU, and {redraw:.0f} ms to draw")
    return seconds[1], size, cpu


if __name__ == "__main__":
    print(f"The live page, with {RUNNING} trials running (simulated GPUs)")
    _, small_size, small_cpu = measure(SMALL)
    seconds, size, cpu = measure(LARGE)
    check_target(f"drawing {LARGE} trials", seconds, most=2, unit="s")
    check_target(f"an update's bytes, {LARGE} trials over {SMALL}", size / small_size, most=1.2)
    check_target(f"an update's CPU, {LARGE} trials over {SMALL}", cpu / small_cpu, most=1.5)
