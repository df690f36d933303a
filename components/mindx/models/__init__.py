"""Target models: their training, their evaluation, and the adapter that freezes any model."""
