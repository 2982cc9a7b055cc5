_target_: torchface.data.Folder
root: ??? # holds a subfolder for each person, or one file for each
eyes: null # a CSV file: image,left_x,left_y,right_x,right_y
