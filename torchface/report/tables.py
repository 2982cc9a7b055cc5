"""Tables of text, for the terminal and the page."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

MISSING = "-"


class Table(NamedTuple):
    """Rows of cells under a header. The first `labels` columns are text, and the rest are figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    labels: int = 1

    def text(self) -> str:
        """The table in aligned columns, which are also Markdown."""
        rows = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [self.header, *self.rows]]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rule = ["-" * width if index < self.labels else "-" * (width - 1) + ":" for index, width in enumerate(widths)]
        lines = [
            " | ".join(
                cell.ljust(width) if index < self.labels else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in [rows[0], rule, *rows[1:]]
        ]
        return "\n".join([*filter(None, [self.title]), *(f"| {line} |" for line in lines)])


def percent(fraction: float | None, digits: int = 2) -> str:
    """A fraction as a percentage, without the sign."""
    return MISSING if fraction is None else f"{100 * fraction:.{digits}f}"


def level(eye_error: float) -> str:
    """An eye error as a short percentage."""
    return f"{100 * eye_error:.3g}%"


def result_columns(metrics: dict[str, Any]) -> dict[str, str]:
    """A job's main figures, by heading."""
    low, high = metrics["notch"]
    return {
        "runs": str(len(metrics["errors"])),
        "probes": str(metrics["probes"]),
        "error %": percent(metrics["error"]),
        "notch ±": percent((high - low) / 2) if len(metrics["errors"]) > 1 else MISSING,
        "mean %": percent(metrics["mean_error"]),
        **{f"{name} %": percent(group["mean_error"]) for name, group in metrics["groups"].items()},
        "EER %": percent(metrics["eer"]),
        "TAR % at 1% FAR": percent(metrics["tar_at_far"]["0.01"]),
    }


def result_table(metrics: dict[str, Any]) -> Table:
    """One job's result."""
    columns = {"method": metrics["method"], "data": metrics["data"], "people": str(metrics["people"])}
    if metrics["eye_error"]:
        columns["eye error"] = level(metrics["eye_error"])
    columns |= result_columns(metrics)
    if len(metrics["errors"]) == 1:
        del columns["notch ±"], columns["mean %"]
    return table_of("", [columns], labels=2)


def table_of(title: str, rows: Sequence[Mapping[str, str]], note: str = "", labels: int = 1) -> Table:
    """A table from rows of cells by heading. A row may lack some."""
    header: list[str] = []
    for row in rows:
        for before, heading in zip([None, *row], row, strict=False):
            if heading not in header:
                header.insert(0 if before is None else header.index(before) + 1, heading)
    return Table(title, header, [[row.get(heading, MISSING) for heading in header] for row in rows], note, labels)
