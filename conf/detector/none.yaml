# No detector: the eyes are annotated, or the images are whole frames.
# A model saved with template=face still gets the cascade, to find the faces in new photos.
