"""`run`: measure a matrix, say what its cells show, and merge the shards of one."""
