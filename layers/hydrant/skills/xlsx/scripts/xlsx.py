"""Create, read, edit and recalculate workbooks."""

import sys
from pathlib import Path

COMMANDS = {
    "workbooks": ["create", "from_csv", "read", "edit"],
    "recalculation": ["recalc"],
    "csv_tables": ["clean"],
}

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.append(str(Path(__file__).resolve().parents[2] / "office-workflows" / "scripts"))
    from commandline import main

    main(COMMANDS)
