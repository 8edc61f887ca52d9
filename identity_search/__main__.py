"""The entry point of the process. It listens for Ctrl-C before it imports anything slow."""

from identity_search.cli.interrupts import heed_interrupts


def run() -> None:
    heed_interrupts()
    from identity_search.cli.main import main

    main()


if __name__ == "__main__":
    run()
