"""Figures, tables and the page that compares the jobs of a sweep."""
