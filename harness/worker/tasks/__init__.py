"""One module a package under test. Each public function is an action that takes a `Task`.

A module imports its package at the top, so a package that does not import is told apart from one
that fails on the model.
"""
