"""mutate.py SEEDS COUNT FOLDER: writes COUNT inputs into FOLDER, each a seed with a few changes.

The inputs depend on the seeds alone. libFuzzer's own follow the coverage, and so differ with the
code, the compiler and the addresses of a run, even when its -seed is fixed.
"""

import random
import re
import sys
from pathlib import Path

# Changing a whole line or word keeps most inputs well formed, so they get past the first check.
LINE = re.compile(rb"[^\n]*\n|[^\n]+")
WORD = re.compile(rb"[\w-]+")
NUMBER = re.compile(rb"\d+")
BYTE = re.compile(rb".", re.DOTALL)
EDGES = b"0 -1 0.5 1e308 nan 65 2147483648 4294967296 9223372036854775807".split()


def change(data: bytes, other: bytes, chance: random.Random) -> bytes:
    """Removes one piece, or puts another in its place or before it."""
    piece = chance.choice([LINE, WORD, WORD, NUMBER, BYTE])
    places = list(piece.finditer(data))
    if not places:
        return data
    start, end = chance.choice(places).span()
    if piece is BYTE:
        new = bytes([data[start] ^ 1 << chance.randrange(8)])
    else:
        new = chance.choice(EDGES if piece is NUMBER else piece.findall(other) or EDGES)
    return data[:start] + chance.choice([b"", new, new, new + data[start:end]]) + data[end:]


def main(seed_folder: str, count: str, folder: str) -> None:
    seeds = [path.read_bytes() for path in sorted(Path(seed_folder).iterdir())]
    chance = random.Random(1)
    for number in range(int(count)):
        data = seeds[number % len(seeds)]
        for _ in range(chance.randint(1, 3)):
            data = change(data, chance.choice([data, chance.choice(seeds)]), chance)
        Path(folder, f"{number:07}").write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
