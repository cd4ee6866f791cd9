"""The checks that a cell can pass, and the cheapest cells that show one to be lost."""
