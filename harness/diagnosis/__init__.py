"""From a failing cell to the stage and the pass at fault, workarounds, and a reproducer."""
