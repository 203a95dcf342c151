"""The search methods that bench/search.py compares, behind one interface, and one search by any."""

import ctypes
import heapq
import math
import random
import statistics

import optuna
from harness import BUILD

RUNNING, DONE, PRUNED, FAILED = range(4)
BUDGETS = (60, 100)
EARLY_NOISE = 0.5  # Of the logarithm of the loss that decides whether a trial is stopped.

optuna.logging.set_verbosity(optuna.logging.ERROR)


class CDimension(ctypes.Structure):
    _fields_ = (
        ("choices", ctypes.c_int64),
        ("low", ctypes.c_double),
        ("high", ctypes.c_double),
        ("step", ctypes.c_double),
        ("log", ctypes.c_bool),
    )


class CResult(ctypes.Structure):
    _fields_ = (
        ("status", ctypes.c_int),
        ("loss", ctypes.c_double),
        ("progress", ctypes.c_double),
        ("foreign", ctypes.c_bool),
    )


library = ctypes.CDLL(str(BUILD / "bench" / "libbench_search.so"))
library.tpe_create.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
library.tpe_create.restype = ctypes.c_void_p
library.tpe_destroy.argtypes = (ctypes.c_void_p,)
library.tpe_tell.argtypes = (ctypes.c_void_p, ctypes.c_uint64, ctypes.c_void_p, CResult)
library.tpe_ask.argtypes = (ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_void_p)
library.tpe_ask.restype = ctypes.c_bool


class Berth:
    def __init__(self, space, seed):
        self.tpe = library.tpe_create((CDimension * len(space))(*space), len(space))
        self.point, self.seed = (ctypes.c_double * len(space))(), seed

    def __del__(self):
        library.tpe_destroy(self.tpe)

    def propose(self, index):
        if not library.tpe_ask(self.tpe, self.seed, index, self.point):
            raise LookupError("the space has no point left")

    def ask(self, index):
        self.propose(index)
        library.tpe_tell(self.tpe, index, self.point, CResult(RUNNING))
        return self.point[:]

    def tell(self, index, point, status, loss):
        self.point[:] = point
        library.tpe_tell(self.tpe, index, self.point, CResult(status, loss))


class Optuna:
    """Optuna's TPE with its defaults, which include the constant liar."""

    def __init__(self, space, seed):
        self.study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        self.space = {f"x{j}": self.distribution(d) for j, d in enumerate(space)}
        # Optuna has no stepped logarithmic range, so it searches the number of steps.
        self.units = [d.step if d.log and d.step else 1 for d in space]
        self.trials = {}

    @staticmethod
    def distribution(d):
        kinds = optuna.distributions
        if d.choices:
            return kinds.CategoricalDistribution(range(d.choices))
        if d.log and d.step:
            return kinds.IntDistribution(d.low // d.step, d.high // d.step, log=True)
        if d.step:
            return kinds.IntDistribution(d.low, d.high, step=d.step)
        return kinds.FloatDistribution(d.low, d.high, log=d.log)

    def ask(self, index):
        trial = self.trials[index] = self.study.ask(self.space)
        values = trial.params
        return [values[name] * unit for name, unit in zip(self.space, self.units, strict=True)]

    def tell(self, index, point, status, loss):
        trial, states = self.trials.pop(index), optuna.trial.TrialState
        if status == DONE:
            self.study.tell(trial, loss)
        elif status == PRUNED:
            trial.report(loss, 0)
            self.study.tell(trial, state=states.PRUNED)
        else:
            self.study.tell(trial, state=states.FAIL)


class Random:
    def __init__(self, space, seed):
        self.space, self.rng = space, random.Random(f"points {seed}")

    def ask(self, index):
        return [d.draw(self.rng) for d in self.space]

    def tell(self, index, point, status, loss):
        pass


def search(method, problem, seed, at_once):
    """Return the winner's regret after each budget of trials, and how many trials failed."""
    searcher, rng = method(problem.space, seed), random.Random(seed)
    running, now, early_losses = [], 0, []
    winner, regrets, failures = (math.inf, math.inf), [], 0
    for index in range(BUDGETS[-1]):
        if len(running) == at_once:
            now, *trial = heapq.heappop(running)
            searcher.tell(*trial)
        point = searcher.ask(index)
        regret = problem.regret(point)
        status, loss = (FAILED, 0) if regret is None else (DONE, problem.observe(regret, rng))
        if status == DONE and problem.stops_early:
            early_losses.append(loss * rng.lognormvariate(0, EARLY_NOISE))
            if early_losses[-1] > statistics.median(early_losses):
                status, loss = PRUNED, early_losses[-1]
        heapq.heappush(running, (now + rng.uniform(0.5, 1.5), index, point, status, loss))

        failures += status == FAILED
        if status == DONE and loss < winner[0]:
            winner = (loss, regret)
        if index + 1 in BUDGETS:
            regrets.append(winner[1])
    return [*regrets, failures]
