"""Settings of the whole process. The commands and the benchmark make them; the library never does."""

import io
import sys


def tune_allocator() -> None:
    """Have glibc keep freed memory for reuse, so that each chunk of work does not fault its pages in again.

    glibc returns large blocks to the system until it has seen a still larger one freed, up to 32 MiB. This frees one
    untouched block just under that size. It has no effect on other allocators.
    """
    bytes(31 * 2**20)


def escape_unprintable() -> None:
    """Print the characters that the output's encoding lacks as escapes, as Python does on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
