"""The work of each larger command, in a file of its name. It is imported only to be run."""
