"""`python -m neurotab`."""

from neurotab.cli import main

main()
