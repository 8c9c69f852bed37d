"""`python -m reasonlab` is the `reasonlab` command."""

from reasonlab.cli.main import main

raise SystemExit(main())
