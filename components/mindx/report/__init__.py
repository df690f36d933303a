"""The shareable report. It is built from aggregates alone."""
