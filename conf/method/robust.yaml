_target_: torchface.RobustFaces
components: 64
reach: 3
ridge: 0.1
lighting: none
