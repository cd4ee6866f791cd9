"""The code that runs inside the environments under test.

It imports nothing else of `harness`, speaks JSON, and runs on Python 3.6 and later, since old
container images bring their own interpreter.
"""
