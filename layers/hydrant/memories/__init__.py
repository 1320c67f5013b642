"""What an agent remembers: notes, keyed values and facts, each kept for a person, a room or everyone."""

# The shelves of the index.
MEMORIES = "memories"
TURNS = "turns"
