# @package _global_
# Rentzeperis, Stergiou, Pnevmatikakis and Polymenakos (2006): what errors in the eye positions cost each method.
# On BioID with data.root=DIR, on ORL without, and on any other set with data=NAME.
defaults:
  - override /data: bioid_or_orl
  - override /template: face

protocol:
  runs: 400
  train_per_person: 5
  slow:
    methods: [ebgm, hmm, mace, robust]
save: false
pictures: false

hydra:
  mode: MULTIRUN
  sweeper:
    params: # the level changes last, so that each is registered once
      eye_error: 0,0.01,0.02,0.03,0.04,0.05,0.06,0.07
      method: eigenfaces,eigenfaces_drop3,fisherfaces,fisherfaces_textbook,laplacianfaces,mace,hmm,ebgm,robust
