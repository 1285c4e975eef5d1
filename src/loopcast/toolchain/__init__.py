"""Sources to a module, a module to an executable, and the cache between them."""
