"""Name the faces in photos. See --help."""

from torchface.cli.predict import main

if __name__ == "__main__":
    main()
