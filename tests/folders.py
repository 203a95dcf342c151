"""A job's folder with every awkward kind of entry, and a way to compare its copies."""

import os
import stat

AWKWARD = r"""
cd "$BERTH_JOB_DIR"
echo "$BERTH_JOB_ID" > id
for name in 'a b' "$(printf 'two\nlines')" "$(printf 'bad\377')" 'café' -rf '\n' .hidden; do
    echo "$name" > "./$name"
done
deep=$(printf '%0200d/%0200d' 1 2)
mkdir -p empty locked "$deep"
head -c 3000000 /dev/urandom > "$deep/weights"
: > locked/nothing
echo 'exit 0' > run.sh
chmod 700 run.sh
chmod 500 locked
ln -s run.sh relative
ln -s /nowhere/at/all absolute
ln -s ../.. upward
ln -s "$(printf 'bad\377')" odd
touch -d '2001-02-03 04:05:06.789' run.sh empty
"""


def contents(folder):
    """Map each path below a folder to its kind, owner's rights, time and bytes."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + files):
            info, data = os.lstat(path), None
            if stat.S_ISLNK(info.st_mode):
                data = os.readlink(path)
            elif stat.S_ISREG(info.st_mode):
                with open(path, "rb") as file:
                    data = file.read()
            found[os.path.relpath(path, folder)] = info.st_mode & ~0o77, info.st_mtime_ns, data
    found.pop(".berth-fetch", None)
    return found


def names(folder):
    return sorted(set(os.listdir(folder)) - {".berth-fetch"})
