"""Tasks that child sessions work on. Sub-agents and pipelines are both built on these."""
