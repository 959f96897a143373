"""The command's entry point."""

import gc
import signal
import sys


def run() -> None:
    # The imports make many objects and no garbage; collecting would take a tenth of a small run.
    gc.set_threshold(500_000)
    # By default SIGTERM ends Python at once, which would leave half-written files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    from labeljury.cli import main

    try:
        main(prog_name="labeljury")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
