# Jobs side by side on one machine: one for each GPU, or up to four on a CPU. Needs torchface[joblib].
defaults:
  - joblib

n_jobs: ${torchface.workers:${oc.select:device,auto}}
batch_size: 1
