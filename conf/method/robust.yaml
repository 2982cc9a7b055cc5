_target_: torchface.RobustFaces
contrast: 1.0
components: 48
whiten: true
reach: [2, 3]
mirror: true
ridge: 0.03
lighting: none
