# Belhumeur, Hespanha and Kriegman 1997: PCA to N - c, then LDA with no ridge.
_target_: torchface.Fisherfaces
components: null
ridge: 0
pca: textbook
unit_length: true
metric: euclidean
standardize: false
pixels: null
lighting: none
