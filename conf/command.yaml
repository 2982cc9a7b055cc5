# What every command's config starts from.
defaults:
  - override /hydra/job_logging: plain
  - _self_

hydra:
  hydra_logging: ${hydra.job_logging}
  job:
    name: ${hydra.job.config_name}
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  help:
    footer: Add --cfg job to see every setting, or --hydra-help for Hydra's own flags.
    template: |
      ${hydra.help.header}
      ${hydra.help.footer}
