defaults:
  - command
  - _self_

suite: peers
only: null
device: auto
repeats: 21

hydra:
  help:
    header: |
      Measure time, its arithmetic floor, peak memory and accuracy. Writes benchmark.md and benchmark.json.

        suite=peers       ORL's standard job beside scikit-learn, SciPy, OpenCV and hmmlearn
        suite=sizes       every method from one probe to 20,000 images
        suite=gpu         every method on a large job, beside the same code on two CPU threads
        only=[ebgm,hmm]   these methods alone
        device=auto       where torchface runs: auto, cpu, cuda[:N] or mps. Peers run on the CPU
        repeats=21        timed runs after the warm-up, at most
