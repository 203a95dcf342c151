"""Compares berth's adaptive search with Optuna's TPE and with random search, and times it.

Optuna takes nearly all of the time, so its results are kept in the build folder. Delete
bench/optuna.jsonl there after changing a problem.
"""

import argparse
import json
import random
import statistics
import time

import search_problems
from harness import BUILD, check_target
from search_methods import BUDGETS, DONE, Berth, Optuna, Random, search

SEEDS = 20
AT_ONCE = (1, 8)
COLUMNS = [(at_once, budget) for at_once in AT_ONCE for budget in range(len(BUDGETS))]

# A regret below this part of random search's counts as solved. Otherwise a problem that one
# method solves exactly would decide the mean.
SOLVED = 0.01
TIMED_PROPOSALS = 200


class SavedOptuna:
    def __init__(self, path):
        self.path = path
        rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        self.runs = {tuple(key): result for *key, result in rows}

    def search(self, problem, seed, at_once):
        key = (problem.name, at_once, seed)
        if key not in self.runs:
            self.runs[key] = search(Optuna, problem, seed, at_once)
            with self.path.open("a") as file:
                print(json.dumps([*key, self.runs[key]]), file=file)
        return self.runs[key]


def measure(problem, optuna):
    """Return each method's median regret over random search's, by column, and its failures."""
    methods = {
        "berth": lambda *arguments: search(Berth, *arguments),
        "Optuna": optuna.search,
        "random": lambda *arguments: search(Random, *arguments),
    }
    regrets, failures = {}, {}
    for name, method in methods.items():
        runs = {n: [method(problem, seed, n) for seed in range(SEEDS)] for n in AT_ONCE}
        regrets[name] = [statistics.median(run[b] for run in runs[n]) for n, b in COLUMNS]
        failures[name] = statistics.fmean(run[-1] for n in AT_ONCE for run in runs[n])
    ratios = {
        name: [max(own / base, SOLVED) for own, base in zip(row, regrets["random"], strict=True)]
        for name, row in regrets.items()
    }
    return ratios, failures


def means(rows):
    return [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]


def over_optuna(ratios):
    return [ours / theirs for ours, theirs in zip(ratios["berth"], ratios["Optuna"], strict=True)]


def show(label, figures):
    print(f"  {label:<48}", *(f"{figure:6.2f}" for figure in figures), flush=True)


def summarise(group, results):
    for name in ("berth", "Optuna"):
        show(f"{group}: {name} over random", means(ratios[name] for ratios in results))
    rows = [over_optuna(ratios) for ratios in results]
    show(f"{group}: berth over Optuna", means(rows))
    ahead = sum(statistics.geometric_mean(row) < 1 for row in rows)
    print(f"  {group}: berth is ahead on {ahead} of {len(rows)}\n")
    return max(means(rows))


def compare(groups):
    optuna = SavedOptuna(BUILD / "bench" / "optuna.jsonl")
    print(f"berth's median regret over Optuna's, with {SEEDS} seeds")
    print(f"  {'at once/trials':<48}", *(f"{n}/{BUDGETS[b]}".rjust(6) for n, b in COLUMNS))
    results, worst = {}, {}
    for group, problems in groups.items():
        results[group], failures = [], []
        for problem in problems:
            ratios, failed = measure(problem, optuna)
            show(problem.name, over_optuna(ratios))
            results[group].append(ratios)
            failures.append(failed)
        if group == "failing":
            counts = (f"{n} {statistics.fmean(f[n] for f in failures):.0f}" for n in failures[0])
            print(f"  failed trials in {BUDGETS[-1]}:", ", ".join(counts))
        worst[group] = summarise(group, results[group])
    working = [r for group, rows in results.items() if group != "failing" for r in rows]
    check_target("regret over Optuna's, worst column", summarise("all others", working), most=1)
    check_target("the same where part of the space fails", worst["failing"], most=0.5)


def time_proposals(dimensions, trials):
    """Return the seconds that a tell takes on average, and those of each of some proposals."""
    problem, rng = search_problems.bowl(("lwric" * 20)[:dimensions], 0), random.Random(0)
    berth, telling, asking = Berth(problem.space, 0), 0, []
    for index in range(trials):
        point = [d.draw(rng) for d in problem.space]
        loss, start = problem.regret(point), time.thread_time()
        berth.tell(index, point, DONE, loss)
        telling += time.thread_time() - start
    for index in range(trials, trials + TIMED_PROPOSALS):
        start = time.thread_time()
        point = berth.ask(index)
        asking.append(time.thread_time() - start)
        berth.tell(index, point, DONE, problem.regret(point))
    return telling / trials, asking


def time_last_points(side=10, dimensions=5):
    """Time the worst case, in which a proposal must look for the one point that is left."""
    space = [search_problems.Dimension(side)] * dimensions
    berth, asking = Berth(space, 0), []
    for index in range(1, side**dimensions):
        berth.tell(index, [index // side**j % side for j in range(dimensions)], DONE, index)
    for index in range(TIMED_PROPOSALS):
        start = time.thread_time()
        berth.propose(index)
        asking.append(time.thread_time() - start)
    return asking


def show_times(label, asking):
    median, slowest = statistics.median(asking) * 1e3, max(asking) * 1e3
    print(f"  {label:<48} median {median:5.2f} ms, slowest {slowest:5.2f} ms")


def time_policy():
    print("\nProcessor time of a proposal, in a mixed space")
    for dimensions, trials in [(10, 1000), (10, 100_000), (100, 1000), (100, 100_000)]:
        telling, asking = time_proposals(dimensions, trials)
        show_times(f"{dimensions}D, {trials} trials (a tell takes {telling * 1e6:.0f} us)", asking)
        if (dimensions, trials) == (10, 1000):
            check_target("the slowest of those", max(asking) * 1e3, most=2, unit="ms")
    show_times("the last of 100000 points", time_last_points())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tuning", action="store_true", help="use the problems meant for tuning")
    compare(search_problems.tuning() if parser.parse_args().tuning else search_problems.reported())
    time_policy()


if __name__ == "__main__":
    main()
