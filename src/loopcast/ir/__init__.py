"""An LLVM module as Python objects: model, reader, printer, source names and lines."""
