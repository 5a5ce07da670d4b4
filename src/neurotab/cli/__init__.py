"""The command line: one file for each command.

A command imports the library inside its function, so that `--help` and each other command load
only what they need.
"""

from neurotab.cli.app import main

__all__ = ["main"]
