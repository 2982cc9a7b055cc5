# Section 2.3 of Rentzeperis et al. (2006): the landmarks alone, plain amplitudes, the most similar training image.
defaults:
  - ebgm
  - _self_

pool: image
outline: 0
sigma: 6.283185307179586
power: 1.0
