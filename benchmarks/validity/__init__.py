"""Simulations of how often mindx's verdicts and bounds are wrong. All data is synthetic."""
