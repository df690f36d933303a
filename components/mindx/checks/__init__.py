"""Whether an explanation can be trusted, and how it compares with others."""
