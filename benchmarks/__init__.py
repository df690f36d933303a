"""Speed and memory, as ratios to a fair peer in the same run."""
