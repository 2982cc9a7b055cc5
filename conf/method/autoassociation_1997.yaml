# Zhang, Yan and Lades 1997, Table 3c.
_target_: torchface.AutoassociationNet
hidden: people
size: [28, 23]
activation: sigmoid
optimizer: sgd
rate: 0.4
cycles: 100000
target_error: 0.0002
standardize: false
trainer: {}
seed: ${seed}
lighting: none
