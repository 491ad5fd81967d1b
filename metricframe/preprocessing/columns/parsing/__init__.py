"""Parsers from strings to numbers, dates, durations and normalized categories."""
