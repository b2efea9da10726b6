"""Tables, with one renderer for each place that they are shown, and charts."""
