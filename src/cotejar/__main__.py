"""`python -m cotejar`."""

from cotejar.cli.main import main

if __name__ == "__main__":
    main()
