# Several data sets: train.py's `member` picks one, and by default it takes their union.
_target_: torchface.data.collection.load_member
root: null # holds any of yale/, yale_b/ and bioid/; ORL is always there
folders: [] # your own sets, each with a subfolder for each person
