"""Read, combine, fill and write on PDFs."""

import sys
from pathlib import Path

COMMANDS = {"pdf_pages": ["text", "tables", "words", "join", "overlay"], "pdf_forms": ["fields", "fill"]}

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    sys.path.append(str(Path(__file__).resolve().parents[2] / "office-workflows" / "scripts"))
    from commandline import main

    main(COMMANDS)
