"""Tests in the subset of Python that MicroPython has, with no fixtures. See conftest.py."""
