"""Create, read, edit and check decks."""

import sys
from pathlib import Path

COMMANDS = {"decks": ["create", "read", "edit", "check"], "deck_from_csv": ["from_csv"]}

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.append(str(Path(__file__).resolve().parents[2] / "office-workflows" / "scripts"))
    from commandline import main

    main(COMMANDS)
