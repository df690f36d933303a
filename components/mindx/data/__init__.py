"""Cohorts, and the sources that raw hospital tables come from."""
