"""The commands, as straight-line code over the other packages."""
