"""A stored study's figures. Each analysis reads a `Scope`, gives rows, and defines the tables that show them."""
