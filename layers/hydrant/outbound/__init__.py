"""HTTP to addresses that a model or a stranger chose."""
