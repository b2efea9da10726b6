"""One importer for every table of items, responses and labels.

`layout` gives each column a role and `roles` reads them, both without Django. `rows` fills a `draft`, `plan` and
`revising` compare that with the study, `writing` stores it hidden and `publishing` shows it. `importer` leads through
these steps. `doubts` says what may have been misread, and `advice` which column to name instead.
"""
