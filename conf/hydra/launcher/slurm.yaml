# Each job on a GPU of a Slurm cluster. Needs torchface[submitit]; add hydra.launcher.partition=NAME.
defaults:
  - submitit_slurm

gpus_per_node: 1
cpus_per_task: 4
mem_gb: 16
timeout_min: 240
array_parallelism: 64
