"""`python -m seqsed`."""

from seqsed.cli.main import main

if __name__ == "__main__":
    main()
