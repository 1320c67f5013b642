"""A large catalogue of tools and skills: what it costs a turn, and how well it is searched."""
