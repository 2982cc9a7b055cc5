# Warp each face so that its eyes land on fixed points.
_target_: torchface.Template
size: [80, 64] # height, width
eyes: auto # or (x, y) pixels; auto is [[18, 26], [46, 26]] at a width of 64, and grows with the width
