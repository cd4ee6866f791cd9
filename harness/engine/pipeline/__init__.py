"""Take a cell through its stages. Each role of a stage has a file or a folder."""
