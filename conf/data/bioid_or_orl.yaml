# The data of experiment=registration2006.
_target_: torchface.data.collection.bioid_or_orl
root: null # of BioID; without one, ORL
