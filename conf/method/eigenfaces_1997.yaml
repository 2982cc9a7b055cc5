# Zhang, Yan and Lades 1997: Table 3a, and eq. 14, which leaves the mean in.
defaults:
  - eigenfaces
  - _self_

components: people
whiten: 0
center: false
metric: euclidean
standardize: false
pixels: null
