"""The command's entry point."""

import gc


def run() -> None:
    # The imports make many objects and no garbage; collecting would take a tenth of a small run.
    gc.set_threshold(500_000)
    from labeljury.cli import main

    try:
        main(prog_name="labeljury")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
