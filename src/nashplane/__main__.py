"""`python -m nashplane` runs the command."""

import sys

from nashplane.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
