"""Signatures, findings and searches. Pure: what needs a measurement is given a probe."""
