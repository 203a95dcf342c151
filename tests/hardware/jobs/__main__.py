"""python jobs MODULE.FUNCTION ARGUMENT...: runs one of the generators in this folder as a job.

Each value that it yields is printed as a line of JSON. It goes on at a line, or the end, of stdin.
"""

import importlib
import json
import os
import sys

if __name__ == "__main__":
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print too
    module, function = sys.argv[1].split(".")
    arguments = [int(word) if word.isdigit() else word for word in sys.argv[2:]]
    for report in getattr(importlib.import_module(module), function)(*arguments):
        print(json.dumps(report), file=reports, flush=True)
        sys.stdin.readline()
