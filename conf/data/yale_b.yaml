_target_: torchface.data.YaleB
root: ??? # holds yaleB01/ and so on
