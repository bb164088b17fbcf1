"""Races the examples of column physics against the same loops in Fortran."""
