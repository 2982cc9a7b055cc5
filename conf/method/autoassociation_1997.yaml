# Zhang, Yan and Lades 1997, Table 3c.
defaults:
  - autoassociation
  - _self_

hidden: people
activation: sigmoid
optimizer: sgd
rate: 0.4
cycles: 100000
target_error: 0.0002
standardize: false
