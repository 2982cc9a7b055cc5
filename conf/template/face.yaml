# Warp each face so that its eyes land on fixed points.
_target_: torchface.Template
size: [80, 64] # height, width
eyes: [[18, 26], [46, 26]] # x, y
