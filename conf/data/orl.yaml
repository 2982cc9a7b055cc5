_target_: torchface.data.ORL
root: null # your own copy; by default, the one installed with the package
