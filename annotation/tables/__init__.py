"""Reads and writes tables, in each of the file formats in `formats`. No Django."""

from annotation.matching import fold_name
from annotation.tables.cells import Cell
from annotation.tables.files import read_table, write_table
from annotation.tables.names import safe_file_names
from annotation.tables.reading import TableFile

__all__ = ["Cell", "TableFile", "fold_name", "read_table", "safe_file_names", "write_table"]
