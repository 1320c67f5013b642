"""Passages in scopes, found by their words and, given an embedding model, by their meaning."""
