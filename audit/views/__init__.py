"""What the inspector shows of a run. Each view stays small, however long the run is."""
