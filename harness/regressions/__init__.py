"""The one path of every job: `compare` two cells, `investigate` what is lost, and `recommend` ways out."""
