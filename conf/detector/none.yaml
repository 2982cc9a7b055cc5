# No detector: the eyes are annotated, or the images are whole frames.
