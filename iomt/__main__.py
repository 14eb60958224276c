"""`python -m iomt` is the `iomt` command."""

from iomt.cli import main

if __name__ == "__main__":
    main()
