_target_: torchface.data.BioID
root: ??? # holds BioID_0000.pgm and so on
