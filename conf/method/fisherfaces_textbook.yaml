# Belhumeur, Hespanha and Kriegman 1997: PCA to N - c, then LDA with no ridge.
defaults:
  - fisherfaces
  - _self_

components: null
ridge: 0
pca: textbook
unit_length: true
metric: euclidean
standardize: false
pixels: null
