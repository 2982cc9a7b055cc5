# Without the three leading components, which mostly describe lighting (Rentzeperis et al. 2006, 2.1).
defaults:
  - eigenfaces
  - _self_

drop: 3
