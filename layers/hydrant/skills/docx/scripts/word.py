"""Create, read, edit and review Word documents."""

import sys
from pathlib import Path

COMMANDS = {
    "word_creation": ["create"],
    "word_edits": ["read", "replace", "insert", "comment"],
    "word_changes": ["changes", "accept", "reject"],
}

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.append(str(Path(__file__).resolve().parents[2] / "office-workflows" / "scripts"))
    from commandline import main

    main(COMMANDS)
