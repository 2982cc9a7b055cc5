_target_: torchface.RobustFaces
logarithm: true
balance: true
components: 48
whiten: true
reach: [2, 3]
mirror: true
ridge: 0.03
lighting: none
