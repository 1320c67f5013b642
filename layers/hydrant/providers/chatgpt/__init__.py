"""Spends a ChatGPT plan, through OpenAI's Sign in with ChatGPT."""
