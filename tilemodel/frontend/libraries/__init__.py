"""The reader's own versions of the modules that kernel files import. Whatever they leave out is unknown."""
