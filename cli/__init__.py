"""The command line: arguments in, rich output out. Private."""
