"""Integer expressions: build, simplify, sum and print."""
