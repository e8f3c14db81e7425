"""Files in and out: from bytes to a grid of cells, where the table lies in it, and writing."""
