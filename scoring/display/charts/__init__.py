"""Charts as standalone SVG. No Django."""
