# Without the three leading components, which mostly describe lighting (Rentzeperis et al. 2006, 2.1).
_target_: torchface.Eigenfaces
components: 200
drop: 3
whiten: 0.25
center: true
metric: cosine
standardize: true
pixels: 640
lighting: none
