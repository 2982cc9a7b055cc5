"""Figures, tables and the page that compares the jobs of a sweep. matplotlib is imported by the first figure."""

from torchface.report.results import find_jobs
from torchface.report.sheets import draw_picture
from torchface.report.summary import write_report

__all__ = ["draw_picture", "find_jobs", "write_report"]
