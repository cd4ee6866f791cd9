"""From the first bad release to the files, the functions and the commit that decide its failure."""
