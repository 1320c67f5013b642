"""Where model-written code runs, and the files that it works on. Several features build on it."""
