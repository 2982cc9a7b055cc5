"""See ``python scripts/benchmark.py --help``."""

from torchface.cli.benchmark import main

if __name__ == "__main__":
    main()
