"""One importer for every table of items, responses and labels.

`layout` gives each column a role, `rows` fills a `draft`, `plan` and `revising` compare that with the study, `writing`
stores it hidden and `publishing` shows it. `importer` leads through these steps.
"""

from annotation.importing.findings import ImportSummary
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions

__all__ = ["ImportOptions", "ImportSummary", "import_files"]
