_target_: torchface.Eigenfaces
components: 200
drop: 0
lighting: none
