"""Time, peak memory and accuracy: beside the peers, at larger sizes, and on a GPU against two cores."""
