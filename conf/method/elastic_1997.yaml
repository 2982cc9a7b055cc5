# Table 3b of Zhang, Yan and Lades (1997): any pixel of an 11x11 window, plain magnitudes, the Appendix's templates.
defaults:
  - elastic
  - _self_

reach: 5
step: 1
rounds: 121
extraction: automatic
power: 1.0
