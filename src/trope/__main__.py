"""The command's entry point, configured for fast startup and exit."""

import atexit
import gc
import os
import sys


def run() -> None:
    """Run the `trope` command, and exit without freeing each object."""
    # The model libraries create millions of objects, and scanning them for cycles takes seconds.
    gc.set_threshold(100_000)
    exit_code = 1

    @atexit.register  # registered first, so that it runs after every other exit handler
    def exit_without_finalizing() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(exit_code)

    from trope import cli

    try:
        cli.main()
    except SystemExit as system_exit:
        exit_code = int(system_exit.code or 0)


if __name__ == "__main__":
    run()
