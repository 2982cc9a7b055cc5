# Zhang, Yan and Lades 1997: Table 3a, and eq. 14, which leaves the mean in.
_target_: torchface.Eigenfaces
components: people
drop: 0
whiten: 0
center: false
metric: euclidean
standardize: false
pixels: null
lighting: none
