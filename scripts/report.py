"""See ``python scripts/report.py --help``."""

from torchface.cli.report import main

if __name__ == "__main__":
    main()
