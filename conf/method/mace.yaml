_target_: torchface.MACE
size: [64, 64]
noise: 0.01
constrained: true
peak: 5
window: null
lighting: none
