# The cluster launcher on this machine, to try a sweep before submitting it. It starts all jobs at once.
defaults:
  - submitit_local

timeout_min: 240
