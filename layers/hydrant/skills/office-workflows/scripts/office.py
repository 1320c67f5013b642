"""Convert documents, and turn their pages into pictures."""

import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    from commandline import main

    main({"rendering": ["convert", "render"]})
