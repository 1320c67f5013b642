"""Reads PDF, HTML and Office files into text that knows its place."""
