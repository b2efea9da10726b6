"""The kinds of mapper, their versions, and what they have labelled."""
