"""`python -m cosmosis_ppd`."""

import sys

from .cli import main

sys.exit(main())
