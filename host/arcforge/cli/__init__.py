"""The command line: it parses and prints, and imports a stage only when a command needs it."""
