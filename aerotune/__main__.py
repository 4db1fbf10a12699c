"""`python -m aerotune`."""

from aerotune.cli.app import main

main()
