"""Real-X, which explains each row in one pass, and Eval-X, which judges any explanation."""
