"""See ``python scripts/train.py --help``."""

from torchface.cli.train import main

if __name__ == "__main__":
    main()
