_target_: torchface.Eigenfaces
components: 200
drop: 3
lighting: none
