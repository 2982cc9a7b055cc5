"""Stateless tensor maths with leading batch axes."""
