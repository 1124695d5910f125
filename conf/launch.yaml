# What Hydra's launchers see of a multirun: a number for each job, whose settings have already been checked.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

job: 0
hydra:
  output_subdir: null
  job:
    chdir: false
