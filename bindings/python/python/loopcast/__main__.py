"""The command line."""

import signal
import sys

from . import _native


def _run(*first: str) -> int:
    # Python's own handler would wait for the command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["loopcast", *first, *sys.argv[1:]])


def main() -> int:
    return _run()


def javac() -> int:
    return _run("javac")


if __name__ == "__main__":
    sys.exit(main())
