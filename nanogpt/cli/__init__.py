"""The command line. It is the only part of the core that prints."""
