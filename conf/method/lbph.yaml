_target_: torchface.LBPH
radius: 2
neighbours: 8
grid: [6, 5]
uniform: true
metric: hellinger
lighting: none
