"""`explain`: the stage and the pass behind a failure, a reduced model, and workarounds."""
