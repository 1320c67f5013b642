"""What an agent remembers: notes, keyed values and facts, each kept for a person, a room or everyone."""

# The shelves of the index.
MEMORIES = "memories"
TURNS = "turns"
INDEXED = "indexed"  # in a session's head, the seq up to which its turns are on that shelf

LESSON = "lesson"  # the kind of a memory
