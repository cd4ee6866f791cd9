"""What a job is asked to do: its flags, and the models, states and cells that they name."""
