_target_: torchface.data.Yale
root: ??? # holds subject01.happy and so on
