import sys

from tilemodel.cli.main import main

sys.exit(main())
