"""Open the engine for a job, measure its matrix, and put its `Results` together."""
