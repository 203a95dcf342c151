"""The job that every story runs, and the diary that all of its attempts append to.

The order of the diary's lines is the order in which things happened, on every machine.
"""

import collections
import dataclasses

# Its arguments are a value, a pause, and steps for puppet. It exits with 0 when it is told to end.
JOB = """
note() { echo "$BERTH_JOB_ID $BERTH_ATTEMPT $*" >>diary; }
trap 'note stopped; exit 0' TERM
value=$1 pause=$2; shift 2
note started value=$value host=$HOST gpus=$CUDA_VISIBLE_DEVICES edits=$EDIT1$EDIT2$EDIT3
puppet "$@"
sleep $pause
echo "loss: $value"
note ended
exit $((value % 5 ? 0 : 7))
"""

HOOK = 'echo "$BERTH_JOB_ID - hook $BERTH_STATE" >>diary; sleep 0.1'


def exit_code(value):
    return 0 if int(value) % 5 else 7


@dataclasses.dataclass
class Trace:
    """What one attempt wrote. It was surely alive from line `first` to line `last`."""

    first: int
    last: int
    had: dict[str, str]
    events: set[str] = dataclasses.field(default_factory=set)


class Diary:
    def __init__(self, folder):
        self.traces = {}  # by job id and attempt number
        self.hooks = collections.defaultdict(list)  # by id, the line and the state of each run
        path = folder / "diary"
        for line, text in enumerate(path.read_text().splitlines()):
            id, number, event, *words = text.split()
            if event == "hook":
                self.hooks[id].append((line, *words))
                continue
            key = id, int(number)
            if event == "started":
                assert key not in self.traces, f"attempt {number} of {id} started twice"
                self.traces[key] = Trace(line, line, dict(word.split("=") for word in words))
            trace = self.traces.setdefault(key, Trace(line, line, {}))
            trace.last = line
            trace.events.add(event)

    def attempts(self, jobs):
        """Yield each attempt of these jobs that left a trace, as (job, attempt, trace)."""
        for job in jobs:
            for number, attempt in enumerate(job["history"], 1):
                if trace := self.traces.get((job["id"], number)):
                    yield job, attempt, trace

    def first_line(self, jobs):
        return min((trace.first for *_, trace in self.attempts(jobs)), default=float("inf"))

    def last_line(self, jobs):
        return max((trace.last for *_, trace in self.attempts(jobs)), default=-1)
