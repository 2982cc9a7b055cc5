"""Add people to a model, or remove them. See --help."""

from torchface.cli.enroll import main

if __name__ == "__main__":
    main()
