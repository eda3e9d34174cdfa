#!/bin/sh
# The entry of the bundle that `cargo xtask hardware-check` packs. It says what the machine lacks.
here=$(dirname "$0")
python=${PYTHON:-python3}

fail() {
  echo "error: $1" >&2
  exit 1
}

"$here/bin/loopcast" --version ||
  fail "this bundle does not run here: pack it for $(uname -m), on a system whose C library is no newer than this one's"
echo '#include <stdio.h>' | gcc -E - >/dev/null 2>&1 ||
  fail "gcc compiles the host code and the reference answers: install gcc and libc6-dev"

if "$python" -c 'import numpy, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
  exec "$python" -B -u "$here/benches/hardware.py" "$@"
fi
echo "There is no Python 3.10 or later with NumPy (PYTHON may name one), so only tests/cases is run, and nothing is timed."
[ $# -eq 0 ] || fail "the options need Python"
"$here/bin/loopcast" devices
exec "$here/bin/cases-on" "$here"/cases/*/*.c
