"""How much the index finds, and how fast."""
