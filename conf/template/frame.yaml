# Use the whole image.
_target_: torchface.Template
size: null # height, width; by default that of the first image, reduced if a side is over 256
eyes: null
