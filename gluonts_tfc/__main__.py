import sys

from gluonts_tfc.cli import main

sys.exit(main())
