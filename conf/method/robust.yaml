_target_: torchface.RobustFaces
logarithm: true
balance: true
components: 48
whiten: true
reach: [2, 3]
mirror: true
ridge: 0.01
lighting: none
